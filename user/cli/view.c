// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/calls.h"
#include "analyze/waits/concurrency.h"
#include "analyze/waits/waits.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/view.h"
#include "output/writers.h"

#define ALL_GROUPINGS UINT32_MAX

static bool functions_show(const struct printer *out, struct dataset *data,
			   const struct report_options *options, GError **error)
{
	struct profile *profile = report_profile_new(data, options);
	g_autoptr(Report) report = NULL;

	if (pass_run(data, AGGREGATORS(&profile->aggregator), error))
		report = report_new(profile, options, error);
	/* Frees the profile early, to make room for the output. */
	profile_free(profile);
	if (!report)
		return false;
	if (options->layout != LAYOUT_RANKING && report->all.samples && !report->has_stacks)
		message("the samples have no stacks, and so no callers; record with -g");
	if (out->format != FORMAT_TEXT)
		reading_warn(data);
	(out->format == FORMAT_TEXT ? report_write_text : report_write_json)(out, report);
	return true;
}

static bool metrics_show(const struct printer *out, struct dataset *data,
			 const struct report_options *options, GError **error)
{
	struct report_options with_metrics = *options;

	if (data->event != ALL_EVENTS)
		return fail_usage(error,
				  "metrics take all the events; leave out --event and --wall");
	if (!summary_metrics(&data->summary)->len)
		return fail(error,
			    "%s has no metrics; record with --analysis hotspots or exploration",
			    summary_capture(&data->summary, 0)->path);
	with_metrics.with_metrics = true;
	return functions_show(out, data, &with_metrics, error);
}

static bool calls_show(const struct printer *out, struct dataset *data,
		       const struct report_options *options, GError **error)
{
	g_autoptr(Profile) profile = calls_profile_new(data, error);
	g_autoptr(CallCounts) calls = NULL;

	if (!profile || !pass_run(data, AGGREGATORS(&profile->aggregator), error))
		return false;
	calls = calls_new(profile, options);
	if (out->format != FORMAT_TEXT)
		reading_warn(data);
	(out->format == FORMAT_TEXT ? calls_write_text : calls_write_json)(out, calls);
	return true;
}

/* A CSV has no room for the caveats, so the grave ones go to standard error. */
static void caveats_tell(const struct trust *trust, enum format format)
{
	array_for_each(const struct caveat, caveat, trust->caveats)
		if (format == FORMAT_CSV &&
		    (caveat->kind <= CAVEAT_DAMAGED || caveat->kind == CAVEAT_SWITCHES))
			message("%s", caveat->text);
}

static bool waits_show(const struct printer *out, struct dataset *data,
		       const struct report_options *options, GError **error)
{
	g_autoptr(Waits) waits = waits_new(data, error);

	if (!waits || !pass_run(data, AGGREGATORS(&waits->aggregator), error))
		return false;
	caveats_tell(&waits->trust, out->format);
	(out->format == FORMAT_TEXT ? waits_write_text : waits_write_json)(out, waits, options);
	return true;
}

static bool threads_show(const struct printer *out, struct dataset *data,
			 const struct report_options *options, GError **error,
			 typeof(concurrency_write_text) *write)
{
	g_autoptr(Concurrency) concurrency = concurrency_new(data, options->by, error);

	if (!concurrency || !pass_run(data, AGGREGATORS(&concurrency->aggregator), error))
		return false;
	caveats_tell(&concurrency->trust, out->format);
	write(out, concurrency, options);
	return true;
}

static bool concurrency_show(const struct printer *out, struct dataset *data,
			     const struct report_options *options, GError **error)
{
	return threads_show(out, data, options, error,
			    out->format == FORMAT_TEXT ? concurrency_write_text :
							 concurrency_write_json);
}

static bool openmp_show(const struct printer *out, struct dataset *data,
			const struct report_options *options, GError **error)
{
	return threads_show(out, data, options, error,
			    out->format == FORMAT_TEXT ? openmp_write_text : openmp_write_json);
}

static const struct view views[] = {
	{ "functions", functions_show, ALL_GROUPINGS, .walks_stacks = true },
	{ "metrics", metrics_show, ALL_GROUPINGS },
	{ "waits", waits_show, 1 << BY_FUNCTION | 1 << BY_LINE | 1 << BY_THREAD },
	{ "concurrency", concurrency_show,
	  1 << BY_FUNCTION | 1 << BY_LINE | 1 << BY_MODULE | 1 << BY_THREAD },
	{ "openmp", openmp_show, 1U << BY_FUNCTION },
	{ "calls", calls_show, 1U << BY_FUNCTION },
};

const struct view *view_default(void)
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
			return view_default();
	return view_choose(name, NULL) ?: view_default();
}
