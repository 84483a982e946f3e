// SPDX-License-Identifier: GPL-2.0-only
#include <ini.h>

#include "base/error.h"
#include "preset/ini_text.h"

/* inih silently truncates a longer section name. */
#define MAX_SECTION_LENGTH 49

struct reader {
	char **lines;
	u32 number; /* of the line that inih has */
	ini_entry_taker *take;
	void *context;
	GError *error;
};

/* Splits @text into lines without comments. Runs of space shrink to one, except in indentation. */
static GStrv lines_split(const char *text)
{
	g_autoptr(GRegex) space = g_regex_new("[\\h\f\v\\x{feff}]", 0, 0, NULL);
	g_autoptr(GRegex) needless = g_regex_new("(?<!\\S)[#;][^\r\n]*|(?<=\\S ) +", 0, 0, NULL);
	g_autofree char *spaced = g_regex_replace_literal(space, text, -1, 0, " ", 0, NULL);
	g_autofree char *clean = g_regex_replace_literal(needless, spaced, -1, 0, "", 0, NULL);

	return g_regex_split_simple("\r{0,2}\n|\r", clean, 0, 0);
}

/* Hands inih the next line without its indentation, which inih would take for a continuation. */
static char *line_read(char *buffer, int size, void *context)
{
	struct reader *reader = context;
	const char *line = reader->lines[reader->number];

	if (!line || reader->error)
		return NULL;
	reader->number++;
	g_strlcpy(buffer, line + strspn(line, " "), (gsize)size - 1);
	if (*buffer == '[' && strcspn(buffer, "]") > MAX_SECTION_LENGTH + 1)
		fail_usage(&reader->error, "a section's name has at most %d characters",
			   MAX_SECTION_LENGTH);
	/* inih would drop it. */
	else if (*buffer == '[' && g_regex_match_simple("^[^]]*][^#;]*=", buffer, 0, 0))
		fail_usage(&reader->error, "a key needs a line of its own, below the section's");
	return buffer;
}

/* Joins a value with its continuation lines, and empties those. inih may have only its start. */
static char *value_gather(char **line)
{
	size_t key_indent = strspn(*line, " ");
	GString *value = g_string_new(strpbrk(g_strchomp(*line), "=:") + 1);

	while (*++line) {
		size_t indent = strspn(g_strchomp(*line), " ");

		if (!**line)
			continue;
		if (indent <= key_indent || (*line)[indent] == '[' ||
		    (strchr(*line, '=') && !g_str_has_suffix(value->str, ",")))
			break;
		g_string_append(value, *line + indent - 1);
		**line = '\0';
	}
	return g_strchug(g_string_free(value, FALSE));
}

static int entry_take(void *context, const char *section, const char *key, const char *start)
{
	struct reader *reader = context;
	g_autofree char *value = value_gather(&reader->lines[reader->number - 1]);
	struct ini_entry entry = { section + strspn(section, " "), key, value, reader->number };
	char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

	if (quote && !quote[1]) {
		*quote = '\0';
		entry.value = g_strstrip(value + 1);
	}
	return reader->take(reader->context, &entry, &reader->error);
}

bool ini_text_parse(const char *origin, const char *bytes, size_t size, ini_entry_taker *take,
		    void *context, GError **error)
{
	/* UTF-16 has a byte-order mark. The rest counts as UTF-8; a comment may have any bytes. */
	bool is_utf16 = (u8)*bytes >= 0xfe;
	g_autofree char *text =
		is_utf16 ? g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL) :
			   g_utf8_make_valid(bytes, (gssize)size);
	struct reader reader = { .take = take, .context = context };
	g_auto(GStrv) lines = NULL;
	u32 bad_line;

	if (!text || memchr(is_utf16 ? text : bytes, 0, size))
		return fail_usage(error, "%s:1: this is no text; save the analysis as UTF-8",
				  origin);
	reader.lines = lines = lines_split(text);
	bad_line = (u32)ini_parse_stream(line_read, &reader, entry_take, &reader);
	if (bad_line && (!reader.error || bad_line < reader.number)) {
		g_clear_error(&reader.error);
		fail_usage(&reader.error,
			   "this is neither '[section]', 'key = value' nor a comment");
	}
	if (reader.error)
		g_propagate_prefixed_error(error, reader.error, "%s:%u: ", origin,
					   bad_line ?: reader.number);
	return !reader.error;
}
