/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdio.h>

#include "base/types.h"

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_DIM,
	INK_RED,
	INK_YELLOW,
	INK_CYAN,
};

/* Where text for people goes, and what it can show. */
struct page {
	FILE *out;
	u32 width; /* 0 if lines may be of any length */
	bool has_colour;
	bool has_unicode;
	/* If set, it gets the items in place of @out. */
	void (*take_item)(void *context, enum ink ink, const char *label, const char *text);
	void *context;
};

void page_print(const struct page *page, enum ink ink, const char *text);
/* A label, and beside it text that is made printable and wrapped. */
void page_item(const struct page *page, enum ink ink, const char *label, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* These take valid UTF-8, and count columns of a terminal. */
u32 text_width(const char *text);
/* Where a line that starts at @text ends: at a space, if there is one. */
const char *page_line_end(const char *text, u32 width);
/* Leaves out the middle, where a long name has its template arguments. */
char *page_shorten(const struct page *page, const char *text, u32 width);
