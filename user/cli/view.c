// SPDX-License-Identifier: GPL-2.0-only
#include "base/text.h"
#include "cli/view.h"

#define ALL_KINDS UINT32_MAX

static const struct view views[] = {
	{ "functions", functions_show, ALL_KINDS, .walks_stacks = true },
	{ "metrics", metrics_show, ALL_KINDS },
	{ "waits", waits_show, 1 << BY_FUNCTION | 1 << BY_LINE | 1 << BY_THREAD },
	{ "concurrency", concurrency_show,
	  1 << BY_FUNCTION | 1 << BY_LINE | 1 << BY_MODULE | 1 << BY_THREAD },
	{ "calls", calls_show, 1U << BY_FUNCTION },
};

const struct view *view_usual(void)
{
	return &views[0];
}

GStrv view_names(void)
{
	GStrv names = g_new0(char *, G_N_ELEMENTS(views) + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		names[i] = g_strdup(views[i].name);
	return names;
}

const struct view *view_choose(const char *typed, GError **error)
{
	g_auto(GStrv) names = view_names();
	int index = text_choose(typed, (const char *const *)names, "view", error);

	return index < 0 ? NULL : &views[index];
}

const struct view *view_fitting(const struct summary *summary)
{
	const char *name = summary_capture(summary, 0)->analysis.view;

	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (!g_str_equal(capture->analysis.view, name))
			return view_usual();
	return view_choose(name, NULL) ?: view_usual();
}
