/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/locate/finder.h"

/* A binary, as the searches for its debug files need to know it. */
struct debug_owner {
	struct finder *finder;
	const struct elf_file *file;
	char *path; /* as recorded */
	struct file_id id;
};

/* The separate file with @owner's DWARF or, failing that, with its symbols; or NULL. */
struct elf_file *debug_file_find(const struct debug_owner *owner);

/* Sets @shared to the file that dwz moved part of @debug to, if it did. Fails if that is missing.
 */
bool debug_file_find_shared(const struct debug_owner *owner, const struct elf_file *debug,
			    struct elf_file **shared, GError **error);
