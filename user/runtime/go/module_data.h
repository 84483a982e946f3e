/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the record in which Go's linker says where a binary's code and tables are. */
#pragma once

#include "capture/outline.h"
#include "capture/types/elf_headers.h"

/* The first word of the table tells its format. */
#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* In the order in which the table has them. */
enum go_part {
	GO_NAMES,
	GO_UNITS, /* for each unit of compilation, where the names of its files are */
	GO_FILES,
	GO_VALUES,    /* each maps the addresses of a function to numbers */
	GO_FUNCTIONS, /* an index by address, and then their records */
	GO_PART_COUNT,
};

/* All the pieces lie within segments of the file. */
struct go_module {
	u32 magic;
	u32 function_count;
	u64 text_addr;
	struct outline_piece parts[GO_PART_COUNT];
	struct outline_piece function_data; /* starts with it, and may go on with other data */
	struct outline_piece text;
};

/* Whether a 64-bit file bears one of the marks of Go's linker. It takes few and small reads. */
bool go_binary_is_marked(struct elf_input file, const struct elf_headers *headers);

/*
 * The file is anyone's. If @evidence is not NULL, it gets the struct outline_piece that it takes to
 * find the module again.
 */
bool go_module_find(struct go_module *module, struct elf_input file,
		    const struct elf_headers *headers, GArray *evidence);
