/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a recorded binary and its debug files are sought, and how each is recognised. */
#pragma once

#include "resolve/locate/finder.h"

enum binary_state {
	BINARY_FOUND,	   /* and its identity is the recorded one */
	BINARY_MISSING,	   /* no copy of it is anywhere */
	BINARY_CHANGED,	   /* no copy, and its path holds another file */
	BINARY_MALFORMED,  /* no copy, and its path holds an ELF file that is cut or past a limit */
	BINARY_UNREADABLE, /* no copy, and its path may not be read */
	BINARY_UNIDENTIFIED, /* the recording could not read it, or it is no ELF file */
};

/* A binary, as the searches for it and its debug files need to know it. */
struct debug_owner {
	struct finder *finder;
	struct elf_file *file; /* NULL unless it was found */
	char *path;	       /* as recorded */
	struct file_id id;
};

/* False for a separate debug file, which has the binary's build ID too, but none of its code. */
bool binary_file_has_id(const struct elf_file *candidate, const struct file_id *id);
/* Sets @owner->file to the binary, or else to its outline. */
enum binary_state binary_file_find(struct debug_owner *owner);
/* The outline of a file of at least @least_file_size bytes, or NULL. */
struct elf_file *outline_find(const struct debug_owner *owner, u64 least_file_size);

/* The separate file with @owner's DWARF or, failing that, with its symbols; or NULL. */
struct elf_file *debug_file_find(const struct debug_owner *owner);

/* Sets @shared to the file that dwz moved some of @debug to, if any. Fails if that is missing. */
bool debug_file_find_shared(const struct debug_owner *owner, const struct elf_file *debug,
			    struct elf_file **shared, GError **error);
