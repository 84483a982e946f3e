// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "output/json/rows.h"

static void text_append(struct buffer *line, const char *raw)
{
	g_autofree char *text = text_printable(raw);
	char first = text[strspn(text, " ")];
	/* A spreadsheet would evaluate such a cell even in quotes, so it gets an apostrophe. */
	bool is_formula = first && strchr("=+-@", first);
	/* Some spreadsheets split cells at semicolons. */
	bool is_quoted = is_formula || strpbrk(text, ",;\" ");

	if (is_quoted)
		buffer_text(line, is_formula ? "\"'" : "\"");
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			buffer_text(line, "\"");
		buffer_append(line, at, 1);
	}
	if (is_quoted)
		buffer_text(line, "\"");
}

/* The members of a nested object get columns named "parent.member". */
static void cells_append(struct buffer *line, json_t *object, const char *parent, bool is_header)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		g_autofree char *title = parent ? g_strjoin(".", parent, key, NULL) : g_strdup(key);

		if (json_is_object(value)) {
			cells_append(line, value, title, is_header);
			continue;
		}
		buffer_text(line, ",");
		if (is_header || json_is_string(value))
			text_append(line, is_header ? title : json_string_value(value));
		else if (!json_is_null(value))
			json_append_unbraced(line, value);
	}
}

static void members_append(struct buffer *line, const struct row_writer *rows, json_t *members)
{
	if (rows->out->format == FORMAT_CSV) {
		cells_append(line, members, NULL, false);
	} else if (json_object_size(members)) {
		buffer_text(line, ", ");
		json_append_unbraced(line, members);
	}
	json_decref(members);
}

struct row_writer rows_begin(const struct printer *out, json_t *head, const char *rows_key)
{
	struct row_writer rows = { out };
	const char *key;
	json_t *value;

	if (out->format == FORMAT_CSV) {
		cells_append(&rows.line, head, NULL, true);
		rows_end_row(&rows);
		rows.count = 0;
	} else {
		fputs("{\n", out->file);
		json_object_foreach(head, key, value) {
			fprintf(out->file, "  \"%s\": ", key);
			json_print(out->file, value, 0);
			fputs(",\n", out->file);
		}
		fprintf(out->file, "  \"%s\": [", rows_key);
	}
	json_decref(head);
	return rows;
}

GBytes *rows_spell(const struct row_writer *rows, json_t *members)
{
	__attribute__((cleanup(buffer_deinit))) struct buffer spelled = {};

	members_append(&spelled, rows, members);
	return g_bytes_new(spelled.bytes, buffer_size(&spelled));
}

void rows_put(struct row_writer *rows, GBytes *spelled)
{
	size_t size;
	const void *bytes = g_bytes_get_data(spelled, &size);

	buffer_append(&rows->line, bytes, size);
}

void rows_put_count_if(struct row_writer *rows, const char *key, bool is_known, u64 count)
{
	bool is_csv = rows->out->format == FORMAT_CSV;

	if (is_csv) {
		buffer_text(&rows->line, ",");
	} else {
		buffer_text(&rows->line, ", \"");
		buffer_text(&rows->line, key);
		buffer_text(&rows->line, "\": ");
	}
	if (is_known)
		buffer_decimal(&rows->line, MIN(count, INT64_MAX));
	else if (!is_csv)
		buffer_text(&rows->line, "null");
}

void rows_end_row(struct row_writer *rows)
{
	bool is_csv = rows->out->format == FORMAT_CSV;
	size_t separator_size = MIN(strlen(is_csv ? "," : ", "), buffer_size(&rows->line));

	if (!is_csv)
		fputs_unlocked(rows->count ? ",\n    {" : "\n    {", rows->out->file);
	buffer_text(&rows->line, is_csv ? "\n" : "}");
	fwrite_unlocked(rows->line.bytes + separator_size, 1,
			buffer_size(&rows->line) - separator_size, rows->out->file);
	buffer_clear(&rows->line);
	rows->count++;
}

void rows_add(struct row_writer *rows, json_t *row)
{
	members_append(&rows->line, rows, row);
	rows_end_row(rows);
}

void rows_end(struct row_writer *rows)
{
	if (rows->out->format != FORMAT_CSV)
		fputs("\n  ]\n}\n", rows->out->file);
	buffer_deinit(&rows->line);
}
