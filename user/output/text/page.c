// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "output/text/page.h"

#define LABEL_WIDTH 12
#define LEAST_TEXT_WIDTH 20

static const char *const ink_codes[] = {
	[INK_BOLD] = "1", [INK_DIM] = "2", [INK_RED] = "31", [INK_YELLOW] = "33", [INK_CYAN] = "36",
};

void page_print(const struct page *page, enum ink ink, const char *text)
{
	if (page->has_colour && ink != INK_PLAIN && *text)
		fprintf(page->out, "\033[%sm%s\033[0m", ink_codes[ink], text);
	else
		fputs(text, page->out);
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

char *page_shorten(const struct page *page, const char *text, u32 width)
{
	const char *ellipsis = page->has_unicode ? "…" : "..";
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

const char *page_line_end(const char *text, u32 width)
{
	const char *end = text_fit(text, width);

	if (!*end)
		return end;
	return memrchr(text + 1, ' ', (size_t)(end - text)) ?: end;
}

void page_item(const struct page *page, enum ink ink, const char *label, const char *format, ...)
{
	u32 width = page->width ? MAX(page->width, LABEL_WIDTH + LEAST_TEXT_WIDTH) - LABEL_WIDTH :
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
	if (page->take_item) {
		page->take_item(page->context, ink, label, text);
		return;
	}
	page_print(page, ink, label);
	do {
		const char *end = page_line_end(at, width);

		fprintf(page->out, "%*s%.*s\n", indent, "", (int)(end - at), at);
		at = end + strspn(end, " ");
		indent = LABEL_WIDTH;
	} while (*at);
}
