/* SPDX-License-Identifier: GPL-2.0-only */
/* Where -o sends a result: a stream, or a file that appears only once it is whole. */
#pragma once

#include <stdio.h>

#include "base/safe_path.h"

/* An older file of the name stays until destination_commit(). */
struct destination {
	FILE *out;
	const char *name;
	struct safe_path path;
	bool is_file;	 /* not standard output, a pipe or a device */
	char *temporary; /* the name of the unfinished file, or NULL while it has none */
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
