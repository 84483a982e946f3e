/* SPDX-License-Identifier: GPL-2.0-only */
/* A table of text, whose columns are aligned and fitted to the terminal. */
#pragma once

#include "base/buffer.h"
#include "output/printer.h"

enum column_kind {
	COLUMN_NUMBER, /* aligned right; only its title may be shortened */
	COLUMN_TEXT,
	COLUMN_TAIL, /* text that comes last, and gets lines of its own in a narrow terminal */
};

/* A zeroed grid is empty and ready for use. */
struct grid {
	GArray *columns;
	GArray *cells; /* of all rows; in a stream, of the present one */
	struct buffer texts;
	u32 cell_count; /* in the present row */
	struct grid_stream *stream;
	u32 row_count;
};

/*
 * Adds the next cell of the present row; @text is made printable. The first row also sets up the
 * columns, so every row must add the same ones.
 */
void grid_cell(struct grid *grid, const char *title, enum column_kind kind, enum style style,
	       const char *text);
/* Puts dim text, @width wide, before the last cell's text. Shortening cuts the two separately. */
void grid_prefix(struct grid *grid, struct blob prefix, u32 width);
void grid_end_row(struct grid *grid);
/* Prints nothing without rows. Frees the cells, and leaves the grid empty. */
void grid_print(struct grid *grid, const struct printer *out);
/* Prints a table that is too long to keep: @add_rows adds the same rows twice to an empty grid. */
void grid_print_stream(struct grid *grid, const struct printer *out,
		       void (*add_rows)(void *context), void *context);
/* In a stream: the first @count cells of this row are those of the row before. */
void grid_repeat(struct grid *grid, u32 count);
/* Like grid_print(), under a heading, and followed by the number of @hidden rows. */
void grid_print_section(struct grid *grid, const struct printer *out, const char *title,
			u64 hidden);
/* The line below a table that was cut by --limit, unless @count is 0. */
void hidden_rows_print(const struct printer *out, u64 count);
/* Red for a hot share and yellow for a warm one. */
enum style share_style(double share);

#define grid_number(grid, title, style, text) grid_cell(grid, title, COLUMN_NUMBER, style, text)
#define grid_text(grid, title, style, text) grid_cell(grid, title, COLUMN_TEXT, style, text)
