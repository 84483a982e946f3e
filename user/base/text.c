// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* Longer words are compared by their beginnings. */
#define DISTANCE_MAX_LENGTH 128

static bool is_unsafe(gunichar character)
{
	switch (g_unichar_type(character)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return true;
	default:
		return false;
	}
}

static char *unsafe_escape(const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	GString *text = g_string_sized_new(strlen(valid));

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (is_unsafe(character))
			g_string_append_printf(text, character < 0x100 ? "\\x%02x" : "\\u%04x",
					       character);
		else
			g_string_append_unichar(text, character);
	}
	return g_string_free(text, FALSE);
}

char *text_printable(const char *name)
{
	for (const char *at = name; *at; at++)
		if (*at < ' ' || *at > '~')
			return unsafe_escape(name);
	return g_strdup(name);
}

static bool same_letter(char a, char b)
{
	return g_ascii_tolower(a) == g_ascii_tolower(b);
}

size_t text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, DISTANCE_MAX_LENGTH);
	size_t b_length = strnlen(b, DISTANCE_MAX_LENGTH);
	size_t rows[3][DISTANCE_MAX_LENGTH + 1] = {};

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i - 1) % 3], *older = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			size_t edits = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);

			edits = MIN(edits, above[j] + 1);
			edits = MIN(edits, row[j - 1] + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				edits = MIN(edits, older[j - 2] + 1);
			row[j] = edits;
		}
	}
	return rows[a_length % 3][b_length];
}

bool text_is_near(const char *typed, size_t distance)
{
	return distance <= 1 + strlen(typed) / 4;
}

int text_choose(const char *typed, const char *const *names, const char *what, GError **error)
{
	g_autofree char *word = g_strstrip(g_strdup(typed));
	g_autofree char *list = NULL;

	for (int i = 0; names[i]; i++)
		if (!g_ascii_strcasecmp(word, names[i]))
			return i;
	list = g_strjoinv(", ", (char **)names);
	fail_usage(error, "unknown %s '%s'; choose one of: %s", what, typed, list);
	return -1;
}

const char *text_intern(GStringChunk *storage, char *text)
{
	g_autofree char *owned = text;

	return g_string_chunk_insert_const(storage, owned);
}
