// SPDX-License-Identifier: GPL-2.0-only
#include "cli/reading.h"
#include "cli/view.h"
#include "output/calls.h"

static void (*const writers[])(const struct page *, const struct calls *) = {
	[FORMAT_TEXT] = calls_write_text,
	[FORMAT_CSV] = calls_write_csv,
	[FORMAT_JSON] = calls_write_json,
};

bool calls_show(struct scan *scan, const struct view_request *request, GError **error)
{
	g_autoptr(Calls) calls = calls_new(scan, &request->options, error);

	if (!calls)
		return false;
	if (request->format != FORMAT_TEXT)
		reading_warn(scan);
	writers[request->format](&request->page, calls);
	return true;
}
