/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each function of a module one identity, however often it was copied or inlined, and a
 * display name that no other has.
 */
#pragma once

#include "resolve/dwarf/source_frame.h"

struct function_identity {
	const char *name;
	/*
	 * Where it is defined, with a slash before each component; NULL if unknown. If nothing
	 * tells two files apart, the last component ends with a number: "/util.c#2", "/#2".
	 */
	const char *file;
	u32 line; /* 0 if unknown */
	bool is_external;

	/* These change when a twin, another function of that name, is added. */
	const char *display_name; /* "step", or with a twin "step [net/reader.c]" */
	const char *tag;	  /* the end of @file that the display name has, or NULL */

	/* For the table. */
	struct function_identity *next_twin;
	size_t unique_size; /* of the shortest end of @file that is no twin's */
	size_t shared_size; /* of the directory that holds all twins in files of its base name */
};

struct function_table {
	GHashTable *first_twins; /* by name */
	GHashTable *files;	 /* from each spelling to the tidy one */
	GStringChunk *strings;
	u32 change_count; /* of display names that were already handed out */
};

void function_table_init(struct function_table *table);
void function_table_deinit(struct function_table *table);

/*
 * Finds or adds a function. Those of one name are the same if they are of the same file, or if
 * both are external. An unknown origin makes no twin. The result lives as long as the table.
 */
const struct function_identity *function_table_get(struct function_table *table, const char *name,
						   struct function_origin origin);

/* Whether a name with @tag, from this or another build, can mean @function, which may be NULL. */
bool function_fits_tag(const struct function_identity *function, const char *tag);

char *display_name_make(const char *name, const char *tag);
/* Cuts the tag off a display name and returns the tag; or NULL if there is none. */
const char *display_name_cut_tag(char *display_name);
