/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives each distinct code address a number, and names it when it is first asked for. */
#pragma once

#include "base/table.h"
#include "capture/types/jit_lines.h"
#include "capture/types/record.h"
#include "resolve/binary.h"
#include "resolve/location.h"
#include "resolve/spin_finder.h"

struct location_table {
	GArray *entries;
	GPtrArray *functions; /* of struct location */
	GPtrArray *codes;     /* of struct generated_code */
	struct table
		interpreters; /* by the id of a location in an interpreter_function: its runtime */
	GStringChunk *strings;
	struct function_table kernel_twins;
	struct function_table *runtime_twins[RUNTIME_COUNT]; /* NULL until one is needed */
	u32 unnamed_jit[RUNTIME_COUNT][UNNAMED_COUNT];	     /* 0 until one is needed */
	struct spin_finder spins;
	u32 name_changes;
	struct table pairs;   /* by the id of an either-location: its two ids + 1 */
	struct table eithers; /* the inverse: that id + 1 */
};

/* What the locations in one binary share. It must last while the table is used. */
struct location_module {
	struct binary *binary;
	struct file_id id;
	const char *name; /* interned, like the path */
	const char *path;
	struct table functions; /* by the symbol's pointer, or without one by ~address */
	u32 name_changes;	/* how many of the binary's the table has counted */
	enum runtime_id
		interpreter; /* if it is the found binary of one with an interpreter_function */
};

/* The first ids: one each for all the addresses of which nothing more can be said. */
enum {
	LOCATION_ID_NO_MAPPING,
	LOCATION_ID_GAP, /* this and the next three follow enum gap_cause */
	LOCATION_ID_DAMAGED,
	LOCATION_ID_UNWRITTEN,
	LOCATION_ID_OVERWRITTEN,
	LOCATION_ID_GUEST,
	LOCATION_ID_NOT_SAMPLED,
	LOCATION_ID_UNNAMED_KERNEL,
	LOCATION_ID_UNKNOWN_CALLERS, /* frames that are missing from the middle of a stack */
};

/* A place in generated or interpreted code. */
struct runtime_place {
	enum location_kind kind;
	u32 runtime;		      /* enum runtime_id */
	const char *tier;	      /* or "" */
	const struct jit_line *lines; /* the innermost inlined call first; each has a function */
	u32 count;
	u64 addr;
	const struct generated_code *code;
	u32 claimant;
	/* Of the outermost function, if its line's file will not do. The line tells twins apart. */
	const char *defining_file;
	u32 defining_line;
};

void location_table_init(struct location_table *table);
void location_table_deinit(struct location_table *table);

const char *location_table_intern(struct location_table *table, const char *text);

/* Each returns a new id. */
u32 location_table_add_in_binary(struct location_table *table, struct location_module *module,
				 u64 addr);
u32 location_table_add_named(struct location_table *table, enum location_kind kind,
			     const char *module, const char *function, u64 addr);
u32 location_table_add_in_runtime(struct location_table *table, const struct runtime_place *place);
/* A @symbol without a name stands for its module. */
u32 location_table_add_in_kernel(struct location_table *table,
				 const struct record_kernel_symbol *symbol, u64 addr);

/* A copy, with its bytes and lines, that lives as long as the table. */
struct generated_code *location_table_keep_code(struct location_table *table,
						struct generated_code code);
/* The one id for a runtime's code that has no name for that @cause. */
u32 location_table_unnamed_jit(struct location_table *table, enum runtime_id runtime,
			       enum unnamed_cause cause);

/*
 * For a frame that is at one of two locations in the same function, without saying which. It has
 * the address of @first, and only the lines and inlined calls that both share. Only @first may be
 * such a one.
 */
u32 location_table_add_either(struct location_table *table, u32 first, u32 second);
bool location_table_is_either(const struct location_table *table, u32 id);
/* Takes one location off *@rest. False, changing nothing, if that is no either-location. */
bool location_table_split_either(const struct location_table *table, u32 *rest, u32 *one);

/* The module and the ELF address of a location; NULL unless it is in a binary that was found. */
struct location_module *location_table_code(const struct location_table *table, u32 id,
					    u64 *elf_addr);

const struct location *location_table_get(struct location_table *table, u32 id,
					  enum location_detail detail);
const struct location *location_table_function(struct location_table *table, u32 id);
bool location_table_has_source(const struct location_table *table, u32 id);
