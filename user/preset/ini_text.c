// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <ini.h>

#include "base/error.h"
#include "preset/ini_text.h"

#define BYTE_ORDER_MARK 0xfeff
#define END_OF_TEXT 0x1a /* from DOS */
/* inih cuts longer ones short without a word. */
#define MAX_SECTION_LENGTH 49

struct reader {
	char **lines;
	u32 line;	  /* counts those that inih has had */
	GString *clean;	  /* the last of them, */
	size_t handed;	  /* of which so much fitted into inih's buffer */
	size_t indent;	  /* of the last entry; SIZE_MAX if nothing can continue it */
	const char *flaw; /* in @line */
	GArray *entries;
};

static char *utf16_decode(const u8 *bytes, size_t size)
{
	g_autofree gunichar2 *units = g_new(gunichar2, size / 2);
	size_t high = bytes[0] == 0xff;

	for (size_t i = 0; i < size / 2; i++) {
		units[i] = (gunichar2)(bytes[2 * i + high] << 8 | bytes[2 * i + !high]);
		if (!units[i])
			return NULL;
	}
	return g_utf16_to_utf8(units, (glong)(size / 2), NULL, NULL, NULL);
}

/* NULL if it is no text. */
static char *text_decode(const char *bytes, size_t size)
{
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
		return utf16_decode((const u8 *)bytes, size);
	if (!size)
		return g_strdup("");
	return memchr(bytes, 0, size) ? NULL : g_utf8_make_valid(bytes, (gssize)size);
}

static bool is_space(gunichar character)
{
	return g_unichar_isspace(character) || character == BYTE_ORDER_MARK ||
	       character == END_OF_TEXT;
}

/* Undoes what a word processor makes of hyphens and quotes. */
static gunichar punctuation_straighten(gunichar character)
{
	if (g_unichar_type(character) == G_UNICODE_DASH_PUNCTUATION || character == u'\u2212')
		return '-';
	if (character == u'\u2018' || character == u'\u2019')
		return '\'';
	return character == u'\u201c' || character == u'\u201d' ? '"' : character;
}

/* Drops the comment and needless space. Returns the indentation. */
static size_t line_clean(const char *line, GString *clean)
{
	bool follows_space = true;
	size_t indent = 0;

	g_string_truncate(clean, 0);
	for (const char *at = line; *at; at = g_utf8_next_char(at)) {
		gunichar character = punctuation_straighten(g_utf8_get_char(at));

		if (follows_space && (character == ';' || character == '#'))
			break;
		if (is_space(character)) {
			indent += !clean->len;
		} else {
			if (follows_space && clean->len)
				g_string_append_c(clean, ' ');
			g_string_append_unichar(clean, character);
		}
		follows_space = is_space(character);
	}
	return indent;
}

/* inih would take any indented line for more of a value, but people indent keys too. */
static bool value_continue(struct reader *reader, size_t indent)
{
	const char *text = reader->clean->str;
	GString *value;

	if (indent <= reader->indent || *text == '[')
		return false;
	value = g_array_index(reader->entries, struct ini_entry, reader->entries->len - 1).value;
	if (strchr(text, '=') && !g_str_has_suffix(value->str, ","))
		return false;
	g_string_append_printf(value, "%s%s", value->len ? " " : "", text);
	return true;
}

/* Of a long line, inih gets the start; entry_take() adds the rest to the value. */
static char *line_read(char *buffer, int size, void *context)
{
	struct reader *reader = context;
	GString *clean = reader->clean;
	size_t indent;

	if (!reader->lines[reader->line])
		return NULL;
	indent = line_clean(reader->lines[reader->line++], clean);
	if (clean->len && value_continue(reader, indent))
		g_string_truncate(clean, 0);
	if (*clean->str == '[' && strcspn(clean->str, "]") > MAX_SECTION_LENGTH + 1) {
		reader->flaw = "a section's name has at most " G_STRINGIFY(
			MAX_SECTION_LENGTH) " characters";
		return NULL;
	}
	if (clean->len)
		reader->indent = SIZE_MAX;
	reader->handed = MIN(clean->len, (size_t)size - 3);
	while (reader->handed && clean->str[reader->handed - 1] == ' ')
		reader->handed--;
	g_snprintf(buffer, (gulong)size, "%.*s\n", (int)reader->handed, clean->str);
	return buffer;
}

static int entry_take(void *context, const char *section, const char *key, const char *value)
{
	struct reader *reader = context;
	struct ini_entry entry = {
		.section = g_strstrip(g_strdup(section)),
		.key = g_strdup(key),
		.value = g_string_append(g_string_new(value), reader->clean->str + reader->handed),
		.line = reader->line,
	};

	reader->indent = line_clean(reader->lines[reader->line - 1], reader->clean);
	g_array_append_val(reader->entries, entry);
	return true;
}

static void entry_clear(void *element)
{
	struct ini_entry *entry = element;

	g_free(entry->section);
	g_free(entry->key);
	g_string_free(entry->value, TRUE);
}

static void value_unquote(GString *value)
{
	char quote = value->str[0];

	if ((quote == '"' || quote == '\'') &&
	    strchr(value->str + 1, quote) == value->str + value->len - 1)
		g_string_erase(g_string_truncate(value, value->len - 1), 0, 1);
}

static GArray *lines_parse(const char *origin, char **lines, GError **error)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct ini_entry));
	g_autoptr(GString) clean = g_string_new(NULL);
	struct reader reader = { lines, .clean = clean, .indent = SIZE_MAX, .entries = entries };
	int bad_line;

	g_array_set_clear_func(entries, entry_clear);
	bad_line = ini_parse_stream(line_read, &reader, entry_take, &reader);
	if (bad_line) {
		fail_usage(error, "%s:%d: this is neither '[section]', 'key = value' nor a comment",
			   origin, bad_line);
		return NULL;
	}
	if (reader.flaw) {
		fail_usage(error, "%s:%u: %s", origin, reader.line, reader.flaw);
		return NULL;
	}
	array_for_each(struct ini_entry, entry, entries)
		value_unquote(entry->value);
	return g_steal_pointer(&entries);
}

GArray *ini_text_parse(const char *origin, const void *bytes, size_t size, GError **error)
{
	g_autofree char *text = size <= INI_MAX_SIZE ? text_decode(bytes, size) : NULL;
	g_auto(GStrv) lines = NULL;

	if (size > INI_MAX_SIZE)
		fail_usage(error, "%s is larger than %" PRIu64 " KiB, the most for an analysis",
			   origin, INI_MAX_SIZE / KIB);
	else if (!text)
		fail_usage(error, "%s:1: this is no text; save the analysis as UTF-8", origin);
	else
		lines = g_regex_split_simple("\r*\n|\r", text, 0, 0);
	return lines ? lines_parse(origin, lines, error) : NULL;
}
