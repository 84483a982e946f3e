/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds the binary whose code a mapping holds, where that is no mapping of a binary that can be
 * opened. Either the text of a file was moved there, for huge pages say, or the whole binary is
 * only in memory.
 */
#pragma once

#include "capture/types/record.h"
#include "linux/identities.h"

/* A part of the mapping, restated as a mapping of the binary. */
struct code_piece {
	struct record_mapping mapping;
	int fd; /* the binary */
};

struct code_origin {
	/* To be set. */
	struct identities *identities;
	const struct record_mapping *mapping;
	GArray *images; /* of struct known_image: the process's so far */
	bool is_binary; /* the mapping's own file is a whole binary */

	GArray *pieces;
	bool is_unfinished; /* the program is still filling the memory: look again later */
	/* Addresses around the mapping in which no file's text can be; maybe none. */
	u64 plain_addr;
	u64 plain_end_addr;
};

/* A binary in memory, as it first was. Once it has changed, its names no longer count. */
struct known_image {
	u64 addr;
	struct file_id contents;
};

/* Reads the process's mappings and memory, which takes from 0.1 ms to 1 ms for each MiB of code. */
void code_origin_find(struct code_origin *origin);
void code_origin_deinit(struct code_origin *origin);

typedef struct code_origin CodeOrigin;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeOrigin, code_origin_deinit)
