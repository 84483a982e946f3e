// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/rows.h"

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

const enum label row_kind_labels[] = {
	[BY_THREAD] = LABEL_THREAD,
	[BY_PROCESS] = LABEL_PROCESS,
	[BY_CPU] = LABEL_CPU,
	[BY_TASK] = LABEL_TASK,
};

/* A short run can have no sample. Those outside an excerpt or in a pause do not count. */
static u64 runs_count(const struct dataset *data, u32 sampled)
{
	if (filter_has_time(data->options.filter))
		return sampled;
	pointers_for_each(const struct capture_summary, capture, data->summary.captures)
		if (capture->state.wrapped || capture->capture_events.pause_count)
			return sampled;
	return CLAMP(summary_totals(&data->summary).runs, sampled, MAX_RUNS);
}

static void runs_measure(struct report *report, const struct profile *profile)
{
	u64 count = runs_count(report->data, profile->labels.run_count);
	g_autofree u64 *weights = NULL;

	if (!profile->labels.run_count || count < 2 || !summary_totals(&report->data->summary).runs)
		return;
	weights = g_new0(u64, profile->labels.run_count);
	array_for_each(struct cell, cell, profile->cells)
		if (cell_label(profile, cell, LABEL_EVENT) == report->event)
			weights[cell_label(profile, cell, LABEL_RUN)] += cell->tally.weight;
	for (u32 run = 0; run < count; run++)
		spread_add(&report->runs, run < profile->labels.run_count ? weights[run] : 0);
}

static struct report *report_start(const struct profile *profile,
				   const struct report_options *options)
{
	struct report *report = g_new0(struct report, 1);
	const struct dataset *data = profile->data;

	report->options = *options;
	report->data = data;
	report->event = dataset_main_event(data);
	report->all = data->stats[report->event].all;
	report->has_stacks = dataset_has_stacks(data, report->event);
	report->shows_all_events = options->view == VIEW_RANKING && data->event == ALL_EVENTS &&
				   data->summary.events->len > 1;
	if (options->with_metrics) {
		report->metrics = metrics_new(data);
		report->shows_all_events = true;
	}
	report->rows = g_array_new(FALSE, TRUE, sizeof(struct row));
	g_array_set_clear_func(report->rows, row_clear);
	report->storage = g_string_chunk_new(4 * KIB);
	runs_measure(report, profile);
	/* A thread or a process lives for one run only. */
	report->shows_spreads =
		report->runs.count && options->by != BY_THREAD && options->by != BY_PROCESS;
	trust_init(&report->trust, data, report->event, NEED_SAMPLES);
	return report;
}

struct profile *report_profile_new(struct dataset *data, const struct report_options *options)
{
	u32 labels = options->view == VIEW_RANKING ? LABEL_BIT(RUN) : 0;

	if (row_kind_is_code(options->by))
		return profile_new(data, labels, STACKS_OF_FRAMES);
	return profile_new(data, labels | 1U << row_kind_labels[options->by], STACKS_NONE);
}

struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error)
{
	g_autoptr(Report) report = report_start(profile, options);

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
	const struct dataset *data = report->data;
	const struct event_summary *running = summary_event(&data->summary, data->running_event);

	return part.samples < FEW_SAMPLES &&
	       !(data->options.wall &&
		 part.weight / FEW_SAMPLES >= event_running_ns(running, running->record.period));
}

struct tally report_row_rank(const struct report *report, const struct row *row)
{
	bool by_self = report->options.view == VIEW_RANKING && !report->options.sorts_by_total;

	return by_self && row->self.samples ? row->self : row->total;
}
