/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdio.h>

#include "base/safe_path.h"

/* Where a result goes. A file appears, or replaces an older one, only once it is whole. */
struct destination {
	FILE *out;
	const char *name;
	struct safe_path place;
	bool is_file;	 /* not standard output, a pipe or a device */
	char *temporary; /* where the unfinished file has a name */
};

/*
 * @name is NULL or "-" for standard output. It is refused if it is one of the NULL-terminated
 * @inputs. A file that @is_private gets mode 0600.
 */
bool destination_open(struct destination *destination, const char *name, const char *const *inputs,
		      bool is_private, GError **error);
bool destination_commit(struct destination *destination, GError **error);
/* Drops what was not committed. */
void destination_deinit(struct destination *destination);

typedef struct destination Destination;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_deinit)
