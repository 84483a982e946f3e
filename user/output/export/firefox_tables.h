/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/tracks.h"
#include "output/json/json.h"

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
};

/* A table is an object with an array for each column. Each thread has all of these. */
enum firefox_table {
	TABLE_RESOURCES,
	TABLE_FUNCTIONS,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_MARKERS,
	TABLE_SYMBOLS,
	TABLE_COUNT,
};

/* The tables of one thread, which hold only what its samples need. */
struct firefox_tables {
	const struct tracks *tracks;
	json_t *tables[TABLE_COUNT];
	struct table rows[TABLE_COUNT]; /* from blip's id to 1 + the row */
	json_t *strings;
	struct interner string_ids;
	GArray *path;
};

/* The tables become members of @thread. */
void firefox_tables_init(struct firefox_tables *tables, const struct tracks *tracks,
			 json_t *thread);
void firefox_tables_deinit(struct firefox_tables *tables);

/* Returns its row. */
u32 firefox_stack_add(struct firefox_tables *tables, u32 stack);
/* A moment if the two times are equal. */
void firefox_marker_add(struct firefox_tables *tables, const char *name, u64 from_ns, u64 until_ns);
