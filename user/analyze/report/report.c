// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/rows.h"
#include "analyze/waits/wait_sample.h"

const char *const report_view_names[] = {
	[VIEW_RANKING] = "ranking",
	[VIEW_TREE] = "tree",
	[VIEW_CALLERS] = "callers",
	[VIEW_CALLEES] = "callees",
};

const char *const row_kind_names[] = {
	[BY_FUNCTION] = "function", [BY_LINE] = "line",
	[BY_MODULE] = "module",	    [BY_THREAD] = "thread",
	[BY_PROCESS] = "process",   [BY_CPU] = "cpu",
	[BY_TASK] = "task",	    NULL,
};

static const enum grouping groupings[] = {
	[BY_THREAD] = GROUP_THREAD,
	[BY_PROCESS] = GROUP_PROCESS,
	[BY_CPU] = GROUP_CPU,
	[BY_TASK] = GROUP_TASK,
};

/* A short run can have no sample. Those outside an excerpt or in a pause do not count. */
static u64 runs_count(const struct scan *scan, u32 sampled)
{
	if (filter_has_time(scan->options.filter))
		return sampled;
	pointers_for_each(const struct capture_summary, capture, scan->summary.captures)
		if (capture->state.wrapped || capture->capture_events.pause_count)
			return sampled;
	return CLAMP(summary_totals(&scan->summary).runs, sampled, MAX_RUNS);
}

static void runs_measure(struct report *report, const struct profile *profile)
{
	u64 count = runs_count(report->scan, profile->run_count);
	g_autofree u64 *weights = NULL;

	if (!profile->run_count || count < 2 || !summary_totals(&report->scan->summary).runs)
		return;
	weights = g_new0(u64, profile->run_count);
	array_for_each(struct cell, cell, profile->cells) {
		const struct context *context = cell_context(profile, cell);

		if (context->event == report->event)
			weights[context->run] += cell->tally.weight;
	}
	for (u32 run = 0; run < count; run++)
		spread_add(&report->runs, run < profile->run_count ? weights[run] : 0);
}

static struct report *report_start(const struct profile *profile,
				   const struct report_options *options)
{
	struct report *report = g_new0(struct report, 1);
	const struct scan *scan = profile->scan;

	report->options = *options;
	report->scan = scan;
	report->event = scan_main_event(scan);
	report->all = scan->hits[report->event].all;
	report->has_stacks = scan->hits[report->event].ends[STACK_END_NOT_RECORDED].samples <
			     report->all.samples;
	report->shows_all_events = options->view == VIEW_RANKING &&
				   scan->event == SCAN_ALL_EVENTS && scan->summary.events->len > 1;
	if (options->with_metrics) {
		report->metrics = metrics_new(scan);
		report->shows_all_events = true;
	}
	report->rows = g_array_new(FALSE, TRUE, sizeof(struct row));
	g_array_set_clear_func(report->rows, row_clear);
	report->storage = g_string_chunk_new(4 * KIB);
	runs_measure(report, profile);
	/* A thread or a process lives for one run only. */
	report->shows_spreads =
		report->runs.count && options->by != BY_THREAD && options->by != BY_PROCESS;
	trust_init(&report->trust, scan, report->event);
	return report;
}

struct report *report_new(struct scan *scan, const struct report_options *options, GError **error)
{
	struct profile_options kept = {
		.grouping = groupings[options->by],
		.keeps_stacks = row_kind_is_code(options->by),
		.keeps_runs = options->view == VIEW_RANKING,
	};
	g_autoptr(Profile) profile = profile_new(scan, &kept);
	g_autoptr(Report) report = NULL;

	if (!scan_check(scan, error))
		return NULL;
	report = report_start(profile, options);
	if (options->view == VIEW_RANKING)
		ranking_build(report, profile);
	else if (report->all.samples && !call_tree_build(report, profile, error))
		return NULL;
	return g_steal_pointer(&report);
}

void report_free(struct report *report)
{
	g_array_unref(report->rows);
	g_string_chunk_free(report->storage);
	g_clear_pointer(&report->metrics, metrics_free);
	trust_deinit(&report->trust);
	g_free(report);
}

bool report_is_thin(const struct report *report, struct tally part)
{
	const struct scan *scan = report->scan;
	const struct event_summary *running = summary_event(&scan->summary, scan->running_event);

	return part.samples < FEW_SAMPLES &&
	       !(scan->options.wall &&
		 part.weight / FEW_SAMPLES >= event_running_ns(running, running->record.period));
}

struct tally report_row_rank(const struct report *report, const struct row *row)
{
	bool by_self = report->options.view == VIEW_RANKING && !report->options.sorts_by_total;

	return by_self && row->self.samples ? row->self : row->total;
}
