/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of views that `blip report --view` can show, each an analysis and its writers. */
#pragma once

#include "analyze/report/report.h"
#include "output/printer.h"

struct view {
	const char *name;
	/* Runs the pass over @data, which has the filters, and writes the result. */
	bool (*show)(const struct printer *out, struct dataset *data,
		     const struct report_options *options, GError **error);
	u32 groupings;	   /* a bit for each enum grouping_id; BY_FUNCTION stands for no --by */
	bool walks_stacks; /* takes --tree, --callers, --callees, --sort and --max-depth */
};

GStrv view_names(void);
const struct view *view_default(void);
/* The view that @typed names, or NULL with a usage error. */
const struct view *view_choose(const char *typed, GError **error);
/* The view that all the captures name, or else the default. */
const struct view *view_fitting(const struct summary *summary);
