/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the pieces of an ELF file that its outline keeps. */
#pragma once

#include "capture/outline.h"

struct outline_plan {
	struct outline_header header;
	GArray *pieces; /* of struct outline_piece */
	/* The section headers as the outline has them, and their place in the file. */
	u8 *table;
	struct outline_piece table_place;
};

/* For a file that has an identity. False if it has no sections, or absurd ones. */
bool outline_plan_init(struct outline_plan *plan, int fd);
void outline_plan_deinit(struct outline_plan *plan);

typedef struct outline_plan OutlinePlan;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutlinePlan, outline_plan_deinit)

bool file_has_dwarf(int fd);
