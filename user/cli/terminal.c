// SPDX-License-Identifier: GPL-2.0-only
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/terminal.h"

/* A serial line does not know its size. */
#define DEFAULT_WIDTH 80

/* The process stays in the C locale, so that numbers read the same everywhere. */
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

struct page terminal_page(void)
{
	struct page page = { .out = stdout, .has_unicode = locale_is_utf8() };
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		return page;
	page.width = size.ws_col ?: DEFAULT_WIDTH;
	page.has_colour = !(no_colour && *no_colour) && g_strcmp0(getenv("TERM"), "dumb") != 0;
	return page;
}
