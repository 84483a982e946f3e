/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the table by which Go's runtime walks its own stacks, in the formats from Go 1.18 on. */
#pragma once

#include "base/table.h"
#include "runtime/code_table.h"
#include "runtime/go/module_data.h"

/* The linker puts the runtime first, and it has a few thousand. */
#define GO_MAX_RUNTIME_FUNCTIONS 16384

struct go_table {
	struct go_module module;
	struct cursor file;
	const struct elf_headers *headers;
	u16 machine;
	bool has_stale_fps; /* up to Go 1.20, moving a stack on arm64 leaves them as they are */
	struct table short_names; /* by the address of a generic function's name */
	GStringChunk *strings;
};

enum go_function_flag {
	GO_IS_TOP_FRAME = 1 << 0,
	GO_WRITES_SP = 1 << 1, /* in a way that its frame sizes do not tell */
	GO_IS_ASSEMBLY = 1 << 2,
};

struct go_function {
	const char *name; /* as the table has it */
	u64 addr;
	u64 next_addr; /* padding may lie between its end and this */
	u8 flags;      /* enum go_function_flag */

	/* Offsets of its maps among the values; 0 if it has none. */
	u32 frame_sizes;
	u32 files;
	u32 lines;
	u32 inline_indexes;

	u32 first_file;	 /* of its unit */
	u32 inline_tree; /* an offset in the function data, or UINT32_MAX */
};

/* Addresses that a map gives one value. */
struct go_row {
	u64 addr;
	u64 end_addr;
	s32 value;
};

/* @file and @headers must outlive the table. */
bool go_table_init(struct go_table *table, struct cursor file, const struct elf_headers *headers);
void go_table_deinit(struct go_table *table);

/* Functions ascend by address. False for one without frame sizes, such as a C function. */
bool go_function_at(const struct go_table *table, u32 index, struct go_function *function);
/* The last function that starts at or below @addr. */
bool go_function_find(const struct go_table *table, u64 addr, struct go_function *function);
/* Seeks among those of the runtime. The @flags tell assembly from its wrapper of the same name. */
bool go_function_named(const struct go_table *table, const char *name, u8 flags,
		       struct go_function *function);

/* The row of @map, one of @function's, that holds @addr. */
bool go_row_find(const struct go_table *table, const struct go_function *function, u32 map,
		 u64 addr, struct go_row *row);

/* @size bytes of code, or NULL. Those that an outline lacks are zeros. */
const u8 *go_code_at(const struct go_table *table, u64 addr, u64 size);

/* As in struct code_table_ops. */
bool go_table_function(struct go_table *table, u64 addr, struct table_function *found);
void go_table_frames(struct go_table *table, u64 addr, GArray *frames);
