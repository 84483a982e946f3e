/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the line table of one unit, in DWARF 2 to 5. */
#pragma once

#include "resolve/dwarf/source_frame.h"
#include "resolve/elf/elf_file.h"

/*
 * blip has its own reader because libdw's, in every version, merges all sequences by address. The
 * lines of a function that the linker discarded, which sits at 0, would mix with real ones.
 */
struct line_table;

struct line_source {
	const struct elf_file *file; /* with its sections unpacked */
	u64 offset;		     /* in .debug_line */
	const char *compile_dir;     /* or NULL */
	u64 code_addr;		     /* where the binary's code starts */
	GStringChunk *paths;	     /* takes the file names */
	bool skips_lines;	     /* only the list of files is wanted */
};

/* NULL if it is damaged. Either way, adds its size to @bytes_read. */
struct line_table *line_table_read(const struct line_source *source, u64 *bytes_read);
void line_table_free(struct line_table *table);

/* The line at @elf_addr, with @file_index and a source_frame's @lead set; 0 if there is none. */
u32 line_table_find(const struct line_table *table, u64 elf_addr, u64 *file_index, u8 *lead);
/* The path of a file of the table, or NULL. */
const char *line_table_file(struct line_table *table, u64 file_index);
bool line_table_has_base_name(const struct line_table *table, const char *base_name);
/* Adds what the table knows of @path, if line_table_file() has returned that. */
void line_table_source_facts(const struct line_table *table, const char *path,
			     struct source_facts *facts);
