// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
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

bool metrics_show(struct scan *scan, const struct view_request *request, GError **error)
{
	struct view_request with_metrics = *request;

	if (scan->event != SCAN_ALL_EVENTS)
		return fail_usage(error,
				  "metrics take all the events; leave out --event and --wall");
	if (!summary_metrics(&scan->summary)->len)
		return fail(error,
			    "%s has no metrics; record with --analysis hotspots or exploration",
			    summary_capture(&scan->summary, 0)->path);
	with_metrics.options.with_metrics = true;
	return functions_show(scan, &with_metrics, error);
}
