// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "output/json/rows.h"

static void text_print(FILE *out, const char *raw)
{
	g_autofree char *text = text_printable(raw);
	char first = text[strspn(text, " ")];
	/* A spreadsheet would evaluate such a cell even in quotes, so it gets an apostrophe. */
	bool is_formula = first && strchr("=+-@", first);
	/* Some spreadsheets split cells at semicolons. */
	bool is_quoted = is_formula || strpbrk(text, ",;\" ");

	if (is_quoted)
		fputc('"', out);
	if (is_formula)
		fputc('\'', out);
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	if (is_quoted)
		fputc('"', out);
}

struct csv_line {
	FILE *out;
	bool is_header;
	bool has_cells;
};

/* The members of a nested object get columns named "parent.member". */
static void cells_print(struct csv_line *line, json_t *object, const char *parent)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		g_autofree char *title = parent ? g_strjoin(".", parent, key, NULL) : g_strdup(key);

		if (json_is_object(value)) {
			cells_print(line, value, title);
			continue;
		}
		if (line->has_cells)
			fputc(',', line->out);
		line->has_cells = true;
		if (line->is_header || json_is_string(value))
			text_print(line->out, line->is_header ? title : json_string_value(value));
		else if (!json_is_null(value))
			json_print(line->out, value, 0);
	}
}

static void csv_print(FILE *out, json_t *fields, bool is_header)
{
	struct csv_line line = { .out = out, .is_header = is_header };

	cells_print(&line, fields, NULL);
	fputc('\n', out);
}

struct row_writer rows_begin(const struct printer *out, json_t *head, const char *rows_key)
{
	const char *key;
	json_t *value;

	if (out->format == FORMAT_CSV) {
		csv_print(out->file, head, true);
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
	return (struct row_writer){ out };
}

void rows_add(struct row_writer *rows, json_t *row)
{
	if (rows->out->format == FORMAT_CSV) {
		csv_print(rows->out->file, row, false);
	} else {
		fputs(rows->count ? ",\n    " : "\n    ", rows->out->file);
		json_print(rows->out->file, row, 0);
	}
	rows->count++;
	json_decref(row);
}

void rows_end(const struct row_writer *rows)
{
	if (rows->out->format != FORMAT_CSV)
		fputs("\n  ]\n}\n", rows->out->file);
}
