// SPDX-License-Identifier: GPL-2.0-only
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/view.h"
#include "output/report.h"

static void (*const writers[])(const struct page *, const struct report *) = {
	[FORMAT_TEXT] = report_write_text,
	[FORMAT_CSV] = report_write_csv,
	[FORMAT_JSON] = report_write_json,
};

bool functions_show(struct scan *scan, const struct view_request *request, GError **error)
{
	g_autoptr(Report) report = report_new(scan, &request->options, error);

	if (!report)
		return false;
	if (request->options.view != VIEW_RANKING && report->all.samples && !report->has_stacks)
		message("the samples have no stacks, and so no callers; record with -g");
	if (request->format != FORMAT_TEXT)
		reading_warn(scan);
	writers[request->format](&request->page, report);
	return true;
}
