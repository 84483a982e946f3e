/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"
#include "output/text/page.h"

enum format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON
};

struct view_request {
	struct page page;
	enum format format;
	struct report_options options; /* with a terminal's default limits */
};

/* Reads @scan, which has the filters, to its end and writes the result. */
typedef bool view_show(struct scan *scan, const struct view_request *request, GError **error);

/* What "blip report --view" can show. */
struct view {
	const char *name;
	view_show *show;
	u32 row_kinds;	   /* a bit for each enum row_kind; BY_FUNCTION stands for no --by */
	bool walks_stacks; /* takes --tree, --callers, --callees, --sort and --max-depth */
};

view_show functions_show;
view_show waits_show;
view_show concurrency_show;
view_show metrics_show;
view_show calls_show;

GStrv view_names(void);
const struct view *view_usual(void);
/* NULL with a usage error. */
const struct view *view_choose(const char *typed, GError **error);
/* The one that all the captures name, or else the usual one. */
const struct view *view_fitting(const struct summary *summary);
