/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a result goes and in which format, and styled, wrapped text for a terminal. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

enum format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON,
	FORMAT_HTML,
};

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_YELLOW,
	STYLE_CYAN,
};

struct printer {
	FILE *file;
	enum format format;
	u32 width; /* 0 if lines may be of any length */
	bool has_colour;
	bool has_unicode;
	/* For the HTML page: if set, print_item() calls this and writes nothing. */
	void (*take_item)(void *context, enum style style, const char *label, const char *text);
	void *context;
};

/* The printer has a width, and may have colour, only if standard output is a terminal. */
struct printer printer_on_stdout(void);

void print_styled(const struct printer *out, enum style style, const char *text);
void styled_append(struct buffer *line, const struct printer *out, enum style style,
		   struct blob text);
/* In bold, after an empty line. */
void print_heading(const struct printer *out, const char *text);
/* Prints @label, and beside it the formatted text, made printable and wrapped. */
void print_item(const struct printer *out, enum style style, const char *label, const char *format,
		...) G_GNUC_PRINTF(4, 5);

/* The next three functions take valid UTF-8, and count widths in columns of a terminal. */
u32 text_width(const char *text);
/* Where to end a line of at most @width that starts at @text: at a space, if there is one. */
const char *text_line_end(const char *text, u32 width);
/* Shortens @text to @width by leaving out the middle, where a long name has template arguments. */
char *printer_shorten(const struct printer *out, const char *text, u32 width);

static inline const char *printer_dots(const struct printer *out)
{
	return out->has_unicode ? "…" : "...";
}

static inline const char *printer_plus_minus(const struct printer *out)
{
	return out->has_unicode ? "±" : "+-";
}
