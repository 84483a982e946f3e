// SPDX-License-Identifier: GPL-2.0-only
#include "base/text.h"
#include "output/text/grid.h"
#include "output/text/human.h"

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02
#define WRITE_SIZE (64 * KIB)
#define GAP 2
#define LEAST_WIDTH 10
#define TAIL_INDENT 8
/* Off a terminal, text columns are padded up to this; a longer name misaligns only its own row. */
#define MOST_PADDED_WIDTH 72

struct column {
	enum column_kind kind;
	char *title;
	u32 width;
	u32 least_width;
	bool is_below;
};

/* Printable text that ends with a 0, in the grid's texts. */
struct grid_text {
	size_t start;
	u32 size;
	u32 width;
};

struct grid_cell {
	struct grid_text prefix;
	struct grid_text text;
	enum style style;
};

struct grid_stream {
	const struct printer *out; /* NULL while the columns are measured */
	struct buffer lines;
};

static struct column *grid_column(const struct grid *grid, u32 index)
{
	return &g_array_index(grid->columns, struct column, index);
}

static struct grid_cell *cell_at(const struct grid *grid, u32 index)
{
	return &g_array_index(grid->cells, struct grid_cell, index);
}

static const char *text_at(const struct grid *grid, struct grid_text text)
{
	return text.size ? (const char *)grid->texts.bytes + text.start : "";
}

static struct grid_text bytes_keep(struct grid *grid, const void *bytes, size_t size, u32 width)
{
	struct grid_text kept = { buffer_size(&grid->texts), (u32)size, width };

	buffer_append(&grid->texts, bytes, size);
	*grid->texts.at++ = '\0';
	return kept;
}

static struct grid_text printable_keep(struct grid *grid, const char *text)
{
	g_autofree char *printable = NULL;
	u32 size = 0;

	while (text[size] >= ' ' && text[size] <= '~')
		size++;
	if (!text[size])
		return bytes_keep(grid, text, size, size);
	printable = text_printable(text);
	return bytes_keep(grid, printable, strlen(printable), text_width(printable));
}

static void column_add(struct grid *grid, const char *title, enum column_kind kind)
{
	struct column column = { kind, text_printable(title), .least_width = LEAST_WIDTH };

	if (!grid->columns) {
		grid->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
		grid->cells = g_array_new(FALSE, FALSE, sizeof(struct grid_cell));
	}
	column.width = text_width(column.title);
	g_array_append_val(grid->columns, column);
}

/* The index of the present row's first cell. */
static u32 row_start(const struct grid *grid)
{
	return grid->stream ? 0 : grid->row_count * grid->columns->len;
}

void grid_cell(struct grid *grid, const char *title, enum column_kind kind, enum style style,
	       const char *text)
{
	u32 index;

	if (!grid->columns || grid->cell_count == grid->columns->len)
		column_add(grid, title, kind);
	index = row_start(grid) + grid->cell_count++;
	if (index == grid->cells->len)
		g_array_set_size(grid->cells, index + 1);
	*cell_at(grid, index) =
		(struct grid_cell){ .text = printable_keep(grid, text), .style = style };
}

void grid_prefix(struct grid *grid, struct blob prefix, u32 width)
{
	cell_at(grid, row_start(grid) + grid->cell_count - 1)->prefix =
		bytes_keep(grid, prefix.bytes, prefix.size, width);
}

void grid_repeat(struct grid *grid, u32 count)
{
	grid->cell_count = count;
	grid->texts.at = grid->texts.bytes + cell_at(grid, count)->text.start;
}

static void row_measure(struct grid *grid, const struct grid_cell *cell)
{
	array_for_each(struct column, column, grid->columns) {
		u32 width = cell->prefix.width + cell->text.width;

		column->width = MAX(column->width, width);
		if (column->kind == COLUMN_NUMBER)
			column->least_width = MAX(column->least_width, width);
		cell++;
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

static void spaces_append(struct buffer *line, u32 count)
{
	buffer_reserve(line, count);
	memset(line->at, ' ', count);
	line->at += count;
}

/* What is printed of a cell. */
struct shown_cell {
	struct blob prefix;
	struct blob text;
	u32 width;
	enum style style;
};

/* Starts a cell below its row. If it needs two lines, adds the first and leaves the rest. */
static void tail_begin(struct buffer *line, const struct printer *out, const struct column *column,
		       struct shown_cell *cell)
{
	const char *text = cell->text.bytes, *end = text_line_end(text, column->width);

	buffer_text(line, "\n");
	if (*end != ' ')
		return;
	spaces_append(line, TAIL_INDENT);
	styled_append(line, out, cell->style, (struct blob){ text, (size_t)(end - text) });
	buffer_text(line, "\n");
	cell->text = (struct blob){ end + 1, strlen(end + 1) };
	cell->width = text_width(cell->prefix.bytes) + text_width(end + 1);
}

/*
 * Cuts the start off the prefix, so that the text has the room that it needs, up to half of @width.
 * Then shortens the text, and returns it for freeing.
 */
static char *cell_shorten(struct shown_cell *cell, const struct printer *out, u32 width)
{
	u32 room = width - MIN(text_width(cell->text.bytes), width / 2);
	const char *prefix = cell->prefix.bytes;
	char *text;

	for (u32 used = text_width(prefix); used > room; used--)
		prefix = g_utf8_next_char(prefix);
	text = printer_shorten(out, cell->text.bytes, width - text_width(prefix));
	cell->prefix = (struct blob){ prefix, strlen(prefix) };
	cell->text = (struct blob){ text, strlen(text) };
	cell->width = text_width(prefix) + text_width(text);
	return text;
}

/* @pending and the result count the spaces that are held back, so that no line ends with any. */
static u32 cell_append(struct buffer *line, const struct printer *out, const struct column *column,
		       struct shown_cell cell, u32 pending)
{
	char *shortened = NULL;
	u32 padding;

	if (column->is_below) {
		tail_begin(line, out, column, &cell);
		pending = TAIL_INDENT;
	}
	if (out->width && cell.width > column->width)
		shortened = cell_shorten(&cell, out, column->width);
	padding = column->width - MIN(cell.width, column->width);
	if (cell.width) {
		spaces_append(line, pending + (column->kind == COLUMN_NUMBER ? padding : 0));
		styled_append(line, out, STYLE_DIM, cell.prefix);
		styled_append(line, out, cell.style, cell.text);
		pending = column->kind == COLUMN_TEXT ? padding : 0;
	} else {
		pending += padding;
	}
	if (shortened)
		g_free(shortened);
	return pending + GAP;
}

static void titles_append(struct buffer *lines, const struct printer *out, const struct grid *grid)
{
	u32 pending = 0;

	array_for_each(struct column, column, grid->columns) {
		struct shown_cell title = { { "" },
					    { column->title, strlen(column->title) },
					    text_width(column->title),
					    STYLE_BOLD };

		pending = cell_append(lines, out, column, title, pending);
	}
	buffer_text(lines, "\n");
}

static void lines_flush(struct buffer *lines, const struct printer *out)
{
	fwrite(lines->bytes, 1, buffer_size(lines), out->file);
	buffer_clear(lines);
}

static void row_append(struct buffer *lines, const struct printer *out, const struct grid *grid,
		       const struct grid_cell *cell)
{
	u32 pending = 0;

	array_for_each(struct column, column, grid->columns) {
		struct shown_cell shown = { { text_at(grid, cell->prefix), cell->prefix.size },
					    { text_at(grid, cell->text), cell->text.size },
					    cell->prefix.width + cell->text.width,
					    cell->style };

		pending = cell_append(lines, out, column, shown, pending);
		cell++;
	}
	buffer_text(lines, "\n");
	if (buffer_size(lines) >= WRITE_SIZE)
		lines_flush(lines, out);
}

void grid_end_row(struct grid *grid)
{
	struct grid_stream *stream = grid->stream;

	if (stream && stream->out)
		row_append(&stream->lines, stream->out, grid, cell_at(grid, 0));
	else
		row_measure(grid, cell_at(grid, row_start(grid)));
	if (stream)
		buffer_clear(&grid->texts);
	grid->cell_count = 0;
	grid->row_count++;
}

static void grid_finish(struct grid *grid, struct buffer *lines, const struct printer *out)
{
	lines_flush(lines, out);
	buffer_deinit(lines);
	array_for_each(struct column, column, grid->columns)
		g_free(column->title);
	g_array_unref(grid->columns);
	g_array_unref(grid->cells);
	buffer_deinit(&grid->texts);
	*grid = (struct grid){};
}

void grid_print(struct grid *grid, const struct printer *out)
{
	struct buffer lines = {};

	if (!grid->row_count)
		return;
	columns_fit(grid, out->width);
	titles_append(&lines, out, grid);
	for (u32 row = 0; row < grid->row_count; row++)
		row_append(&lines, out, grid, cell_at(grid, row * grid->columns->len));
	grid_finish(grid, &lines, out);
}

void grid_print_stream(struct grid *grid, const struct printer *out,
		       void (*add_rows)(void *context), void *context)
{
	struct grid_stream stream = {};

	grid->stream = &stream;
	add_rows(context);
	if (!grid->row_count) {
		grid->stream = NULL;
		return;
	}
	columns_fit(grid, out->width);
	titles_append(&stream.lines, out, grid);
	stream.out = out;
	add_rows(context);
	grid_finish(grid, &stream.lines, out);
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
