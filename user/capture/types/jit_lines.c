// SPDX-License-Identifier: GPL-2.0-only
#include "base/buffer.h"
#include "capture/types/jit_lines.h"

struct jit_lines_writer {
	GHashTable *offsets; /* of each string in @strings, + 1 */
	struct buffer strings;
	struct buffer rows;
	u32 end_offset;
};

struct jit_lines_writer *jit_lines_writer_new(void)
{
	struct jit_lines_writer *writer = g_new0(struct jit_lines_writer, 1);

	writer->offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return writer;
}

static void string_add(struct jit_lines_writer *writer, const char *text)
{
	size_t offset = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->offsets, text));

	if (!offset) {
		offset = buffer_size(&writer->strings) + 1;
		buffer_append(&writer->strings, text, strlen(text) + 1);
		g_hash_table_insert(writer->offsets, g_strdup(text), GSIZE_TO_POINTER(offset));
	}
	buffer_varint(&writer->rows, offset - 1);
}

void jit_lines_add(struct jit_lines_writer *writer, u32 end_offset, const struct jit_line *lines,
		   u32 count)
{
	if (end_offset <= writer->end_offset)
		return;
	/* The innermost calls give way, so that those shown have their true callers. */
	if (count > JIT_MAX_INLINE_DEPTH) {
		lines += count - JIT_MAX_INLINE_DEPTH;
		count = JIT_MAX_INLINE_DEPTH;
	}
	buffer_varint(&writer->rows, end_offset - writer->end_offset);
	buffer_varint(&writer->rows, count);
	writer->end_offset = end_offset;
	for (u32 i = 0; i < count; i++) {
		string_add(writer, i + 1 < count ? lines[i].function : "");
		string_add(writer, lines[i].file);
		buffer_varint(&writer->rows, lines[i].line);
	}
}

GBytes *jit_lines_finish(struct jit_lines_writer *writer)
{
	struct buffer table = {};
	GBytes *bytes;

	if (buffer_size(&writer->strings)) {
		buffer_varint(&table, buffer_size(&writer->strings));
		buffer_append(&table, writer->strings.bytes, buffer_size(&writer->strings));
		buffer_append(&table, writer->rows.bytes, buffer_size(&writer->rows));
	}
	bytes = g_bytes_new(table.bytes, buffer_size(&table));
	buffer_deinit(&table);
	buffer_deinit(&writer->strings);
	buffer_deinit(&writer->rows);
	g_hash_table_unref(writer->offsets);
	g_free(writer);
	return bytes;
}

static const char *string_at(struct cursor strings, u64 offset)
{
	cursor_take(&strings, offset);
	return cursor_string(&strings);
}

static u32 row_find(struct cursor table, u64 offset, bool skips_empty, struct jit_line *lines)
{
	struct cursor strings = cursor_split(&table, cursor_varint(&table));

	for (u64 end_offset = 0; cursor_left(&table);) {
		u32 count;

		end_offset += cursor_count(&table, UINT32_MAX);
		count = cursor_count(&table, JIT_MAX_INLINE_DEPTH);
		if (end_offset <= offset || (skips_empty && !count)) {
			for (u32 i = 0; i < 3 * count; i++)
				cursor_varint(&table);
			continue;
		}
		for (u32 i = 0; i < count; i++) {
			lines[i].function = string_at(strings, cursor_varint(&table));
			lines[i].file = string_at(strings, cursor_varint(&table));
			lines[i].line = cursor_count(&table, UINT32_MAX);
		}
		return table.failed ? 0 : count;
	}
	return 0;
}

u32 jit_lines_find(struct cursor table, u64 offset, struct jit_line lines[JIT_MAX_INLINE_DEPTH])
{
	return row_find(table, offset, false, lines);
}

u32 jit_lines_first(struct cursor table, struct jit_line lines[JIT_MAX_INLINE_DEPTH])
{
	return row_find(table, 0, true, lines);
}
