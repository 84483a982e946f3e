// SPDX-License-Identifier: GPL-2.0-only
#include "base/text.h"
#include "output/text/grid.h"
#include "output/text/human.h"

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02
#define GAP 2
#define LEAST_WIDTH 10
#define TAIL_INDENT 8
/* Off a terminal, text columns are padded up to this; a longer name misaligns only its own row. */
#define MOST_PADDED_WIDTH 72

struct column {
	enum column_kind kind;
	const char *title;
	u32 width;
	u32 least_width;
	bool is_below;
};

struct grid_cell {
	const char *prefix;
	const char *text;
	enum style style;
};

static const char *printable_keep(struct grid *grid, const char *text)
{
	g_autofree char *printable = text_printable(text);

	return g_string_chunk_insert_const(grid->storage, printable);
}

void grid_cell(struct grid *grid, const char *title, enum column_kind kind, enum style style,
	       const char *text)
{
	struct grid_cell cell = { "", .style = style };

	if (!grid->cells) {
		grid->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
		grid->cells = g_array_new(FALSE, FALSE, sizeof(struct grid_cell));
		grid->storage = g_string_chunk_new(16 * KIB);
	}
	cell.text = printable_keep(grid, text);
	if (!grid->row_count) {
		struct column column = { .kind = kind, .title = printable_keep(grid, title) };

		g_array_append_val(grid->columns, column);
	}
	g_array_append_val(grid->cells, cell);
}

void grid_prefix(struct grid *grid, const char *prefix)
{
	g_array_index(grid->cells, struct grid_cell, grid->cells->len - 1).prefix =
		g_string_chunk_insert_const(grid->storage, prefix);
}

void grid_end_row(struct grid *grid)
{
	grid->row_count++;
}

static struct column *grid_column(const struct grid *grid, u32 index)
{
	return &g_array_index(grid->columns, struct column, index);
}

static void columns_measure(struct grid *grid)
{
	array_for_each(struct column, column, grid->columns) {
		column->width = text_width(column->title);
		column->least_width = LEAST_WIDTH;
	}
	for (u32 i = 0; i < grid->cells->len; i++) {
		const struct grid_cell *cell = &g_array_index(grid->cells, struct grid_cell, i);
		struct column *column = grid_column(grid, i % grid->columns->len);
		u32 width = text_width(cell->prefix) + text_width(cell->text);

		column->width = MAX(column->width, width);
		if (column->kind == COLUMN_NUMBER)
			column->least_width = MAX(column->least_width, width);
	}
}

/* Picks the widest column that can shrink. The first text column has the names, and counts half. */
static struct column *column_to_narrow(const struct grid *grid)
{
	struct column *widest = NULL;
	bool has_names = false;
	u32 most = 0;

	array_for_each(struct column, column, grid->columns) {
		u32 factor = column->kind == COLUMN_TEXT && !has_names ? 1 : 2;

		if (column->width > column->least_width && column->width * factor > most) {
			widest = column;
			most = column->width * factor;
		}
		has_names |= column->kind == COLUMN_TEXT;
	}
	return widest;
}

static void columns_fit(struct grid *grid, u32 line_width)
{
	struct column *widest, *last = grid_column(grid, grid->columns->len - 1);
	u32 total = GAP * (grid->columns->len - 1);

	array_for_each(struct column, column, grid->columns) {
		if (column->kind == COLUMN_TEXT)
			column->width = MIN(column->width, line_width ?: MOST_PADDED_WIDTH);
		total += column->width;
	}
	if (last->kind == COLUMN_TAIL && line_width && total > line_width) {
		total -= GAP + last->width;
		last->is_below = true;
		last->width = last->least_width = MAX(line_width, 2 * TAIL_INDENT) - TAIL_INDENT;
	}
	for (; line_width && total > line_width && (widest = column_to_narrow(grid)); total--)
		widest->width--;
}

/* Cuts the start off @prefix, so that @text has the room that it needs, up to half of @width. */
static const char *prefix_fit(const char *prefix, const char *text, u32 width)
{
	u32 room = width - MIN(text_width(text), width / 2);

	for (u32 used = text_width(prefix); used > room; used--)
		prefix = g_utf8_next_char(prefix);
	return prefix;
}

/* Starts a cell below its row. If it needs two lines, prints the first. Returns the rest. */
static const char *tail_begin(const struct printer *out, const struct column *column,
			      const struct grid_cell *cell)
{
	const char *end = text_line_end(cell->text, column->width);
	g_autofree char *line = g_strndup(cell->text, (size_t)(end - cell->text));

	fputc('\n', out->file);
	if (*end != ' ')
		return cell->text;
	fprintf(out->file, "%*s", TAIL_INDENT, "");
	print_styled(out, cell->style, line);
	fputc('\n', out->file);
	return end + 1;
}

/* @pending and the result count the spaces that are held back, so that no line ends with any. */
static u32 cell_print(const struct printer *out, const struct column *column,
		      const struct grid_cell *cell, u32 pending)
{
	const char *prefix = cell->prefix, *text = cell->text;
	g_autofree char *shortened = NULL;
	u32 used, padding;

	if (column->is_below) {
		text = tail_begin(out, column, cell);
		pending = TAIL_INDENT;
	}
	if (out->width) {
		prefix = prefix_fit(prefix, text, column->width);
		text = shortened = printer_shorten(out, text, column->width - text_width(prefix));
	}
	used = text_width(prefix) + text_width(text);
	padding = column->width - MIN(used, column->width);
	if (!used)
		return pending + padding + GAP;
	fprintf(out->file, "%*s", (int)(pending + (column->kind == COLUMN_NUMBER ? padding : 0)),
		"");
	print_styled(out, STYLE_DIM, prefix);
	print_styled(out, cell->style, text);
	return (column->kind == COLUMN_TEXT ? padding : 0) + GAP;
}

void grid_print(struct grid *grid, const struct printer *out)
{
	const struct grid_cell *cell;
	u32 pending = 0;

	if (!grid->row_count)
		return;
	cell = (void *)grid->cells->data;
	columns_measure(grid);
	columns_fit(grid, out->width);
	array_for_each(struct column, column, grid->columns)
		pending = cell_print(out, column,
				     &(struct grid_cell){ "", column->title, STYLE_BOLD }, pending);
	fputc('\n', out->file);
	for (u32 row = 0; row < grid->row_count; row++) {
		pending = 0;
		array_for_each(struct column, column, grid->columns)
			pending = cell_print(out, column, cell++, pending);
		fputc('\n', out->file);
	}
	g_array_unref(grid->columns);
	g_array_unref(grid->cells);
	g_string_chunk_free(grid->storage);
	*grid = (struct grid){};
}

void grid_print_section(struct grid *grid, const struct printer *out, const char *title, u64 hidden)
{
	if (!grid->row_count)
		return;
	print_heading(out, title);
	grid_print(grid, out);
	if (hidden)
		fprintf(out->file, "and %s more; -n 0 shows all\n", human_count(hidden).text);
}

void hidden_rows_print(const struct printer *out, u64 count)
{
	if (count)
		print_item(out, STYLE_DIM, printer_dots(out), "%s; see --limit 0",
			   human_plural(count, "more row").text);
}

enum style share_style(double share)
{
	if (share >= HOT_SHARE)
		return STYLE_RED;
	return share >= WARM_SHARE ? STYLE_YELLOW : STYLE_PLAIN;
}
