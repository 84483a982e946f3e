/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/text/page.h"

enum column_kind {
	COLUMN_NUMBER, /* aligned right; only its title may be shortened */
	COLUMN_TEXT,
	COLUMN_TAIL, /* text that comes last, and gets lines of its own where the page is narrow */
};

/* A table for people, aligned and fitted to its page. */
struct grid {
	GArray *columns;
	GArray *cells;
	GStringChunk *storage;
	u32 row_count;
};

void grid_init(struct grid *grid);
void grid_deinit(struct grid *grid);

/*
 * Adds the next cell of the present row; @text is made printable. The first row also sets up the
 * columns, so every row must add the same ones.
 */
void grid_cell(struct grid *grid, const char *title, enum column_kind kind, enum ink ink,
	       const char *text);
/* Puts dim text before the last cell's, which is kept when that is shortened. */
void grid_prefix(struct grid *grid, const char *prefix);
void grid_end_row(struct grid *grid);
void grid_print(struct grid *grid, const struct page *page);
