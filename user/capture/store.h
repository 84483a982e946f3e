/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <sys/types.h>

#include "capture/file_id.h"

/* The store is a directory of copies of sampled binaries, each named by its identity in hex. */
struct store_place {
	char *dir;
	uid_t uid; /* whose it is: under sudo, the invoking user's */
	gid_t gid;
};

void store_place_init(struct store_place *place);
void store_place_deinit(struct store_place *place);

char *store_entry_path(const struct store_place *place, const struct file_id *id);
