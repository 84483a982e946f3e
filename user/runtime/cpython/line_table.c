// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/line_table.h"

#define NO_LINE_STEP (-128)
#define INSTRUCTION_SIZE 2
#define ENTRY_START 0x80

/* Of an entry, from 3.11 on. The lower ones stay on their line. */
enum location_form {
	FORM_ONE_LINE = 10, /* and the next two, which step by 1 and by 2 */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

static void row_add(GArray *rows, u32 size, u32 line)
{
	struct cpython_line *last =
		rows->len ? &g_array_index(rows, struct cpython_line, rows->len - 1) : NULL;
	struct cpython_line row = { (last ? last->end_offset : 0) + size,
				    (s32)line < 0 ? 0 : line };

	if (last && last->line == row.line)
		*last = row;
	else if (size)
		g_array_append_val(rows, row);
}

/* 3.9: pairs of a distance, and the step of the line that comes after it. */
static void line_starts_decode(GArray *rows, struct cursor table, u32 line)
{
	while (cursor_left(&table) >= 2) {
		row_add(rows, cursor_u8(&table), line);
		line += (int8_t)cursor_u8(&table);
	}
	row_add(rows, G_MAXINT32, line);
}

/* 3.10: pairs of a size, and the step of the line that comes before it. */
static void line_ranges_decode(GArray *rows, struct cursor table, u32 line)
{
	while (cursor_left(&table) >= 2) {
		u32 size = cursor_u8(&table);
		int8_t step = (int8_t)cursor_u8(&table);

		line += step == NO_LINE_STEP ? 0 : step;
		row_add(rows, size, step == NO_LINE_STEP ? 0 : line);
	}
}

/* Six bits to a byte, with the sign in the lowest. */
static u32 step_read(struct cursor *table)
{
	u32 value = 0;
	u8 byte = 0x40;

	for (u32 shift = 0; (byte & 0x40) && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (u32)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries with lines and columns, of which only the first byte has its top bit set. */
static void locations_decode(GArray *rows, struct cursor table, u32 line)
{
	while (cursor_left(&table)) {
		u8 head = cursor_u8(&table), form = head >> 3 & 0xf;

		if (!(head & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += step_read(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		if (!table.failed)
			row_add(rows, ((head & 7) + 1) * INSTRUCTION_SIZE,
				form == FORM_NONE ? 0 : line);
	}
}

GArray *cpython_lines_decode(u32 minor, struct cursor table, u32 first_line)
{
	GArray *rows = g_array_new(false, false, sizeof(struct cpython_line));

	if (minor >= 11)
		locations_decode(rows, table, first_line);
	else if (minor == 10)
		line_ranges_decode(rows, table, first_line);
	else
		line_starts_decode(rows, table, first_line);
	return rows;
}
