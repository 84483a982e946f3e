// SPDX-License-Identifier: GPL-2.0-only
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "output/printer.h"

/* For a terminal that does not know its size, such as a serial line. */
#define DEFAULT_WIDTH 80
#define LABEL_WIDTH 12
#define LEAST_TEXT_WIDTH 20
#define STYLE_END "\033[0m"

/* Avoids setlocale(): blip stays in the C locale, so that numbers read the same everywhere. */
static bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool is_utf8;

	if (!locale)
		return false;
	is_utf8 = !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
	freelocale(locale);
	return is_utf8;
}

struct printer printer_on_stdout(void)
{
	struct printer out = { .file = stdout, .has_unicode = locale_is_utf8() };
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		return out;
	out.width = size.ws_col ?: DEFAULT_WIDTH;
	out.has_colour = !(no_colour && *no_colour) && g_strcmp0(getenv("TERM"), "dumb") != 0;
	return out;
}

static const char *const style_codes[] = {
	[STYLE_BOLD] = "\033[1m",    [STYLE_DIM] = "\033[2m",	[STYLE_RED] = "\033[31m",
	[STYLE_YELLOW] = "\033[33m", [STYLE_CYAN] = "\033[36m",
};

void print_styled(const struct printer *out, enum style style, const char *text)
{
	if (out->has_colour && style != STYLE_PLAIN && *text)
		fprintf(out->file, "%s%s" STYLE_END, style_codes[style], text);
	else
		fputs(text, out->file);
}

void styled_append(struct buffer *line, const struct printer *out, enum style style,
		   struct blob text)
{
	bool is_styled = out->has_colour && style != STYLE_PLAIN && text.size;

	if (is_styled)
		buffer_text(line, style_codes[style]);
	buffer_append(line, text.bytes, text.size);
	if (is_styled)
		buffer_text(line, STYLE_END);
}

void print_heading(const struct printer *out, const char *text)
{
	fputc('\n', out->file);
	print_styled(out, STYLE_BOLD, text);
	fputc('\n', out->file);
}

static u32 character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	if (character < 0x80)
		return 1;
	return g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
}

u32 text_width(const char *text)
{
	u32 width = 0;

	for (const char *at = text; *at; at = g_utf8_next_char(at))
		width += character_width(at);
	return width;
}

/* The end of the longest beginning of @text that is at most @width wide. */
static const char *text_fit(const char *text, u32 width)
{
	for (u32 used = 0; *text; text = g_utf8_next_char(text)) {
		used += character_width(text);
		if (used > width)
			break;
	}
	return text;
}

char *printer_shorten(const struct printer *out, const char *text, u32 width)
{
	const char *ellipsis = out->has_unicode ? "…" : "..";
	u32 whole = text_width(text), room = width - MIN(width, text_width(ellipsis));
	u32 tail_width = room / 3;
	const char *tail;

	if (whole <= width)
		return g_strdup(text);
	tail = text_fit(text, whole - tail_width);
	if (text_width(tail) > tail_width)
		tail = g_utf8_next_char(tail);
	return g_strdup_printf("%.*s%s%s", (int)(text_fit(text, room - tail_width) - text), text,
			       ellipsis, tail);
}

const char *text_line_end(const char *text, u32 width)
{
	const char *end = text_fit(text, width);

	if (!*end)
		return end;
	return memrchr(text + 1, ' ', (size_t)(end - text)) ?: end;
}

void print_item(const struct printer *out, enum style style, const char *label, const char *format,
		...)
{
	u32 width = out->width ? MAX(out->width, LABEL_WIDTH + LEAST_TEXT_WIDTH) - LABEL_WIDTH :
				 UINT32_MAX;
	g_autofree char *raw = NULL;
	g_autofree char *text = NULL;
	int indent = LABEL_WIDTH - (int)strlen(label);
	const char *at;
	va_list args;

	va_start(args, format);
	raw = g_strdup_vprintf(format, args);
	va_end(args);
	at = text = text_printable(raw);
	if (out->take_item) {
		out->take_item(out->context, style, label, text);
		return;
	}
	print_styled(out, style, label);
	do {
		const char *end = text_line_end(at, width);

		fprintf(out->file, "%*s%.*s\n", indent, "", (int)(end - at), at);
		at = end + strspn(end, " ");
		indent = LABEL_WIDTH;
	} while (*at);
}
