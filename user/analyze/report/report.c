// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/call_tree.h"
#include "analyze/report/ranking.h"
#include "analyze/report/report.h"

/* Counts the runs, also those too short for a sample, unless time was left out or paused. */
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

struct profile *report_profile_new(struct dataset *data, const struct report_options *options)
{
	u32 labels = options->layout == LAYOUT_RANKING ? LABEL_BIT(RUN) : 0;

	if (grouping_is_code(options->by))
		return profile_new(data, labels, STACKS_OF_FRAMES);
	return profile_new(data, labels | 1U << groupings[options->by].label, STACKS_NONE);
}

struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error)
{
	g_autoptr(Report) report = g_new0(struct report, 1);
	const struct dataset *data = profile->data;
	struct row_request request = { profile, options, &report->context };

	report->options = *options;
	report->data = data;
	report->event = request.event = dataset_main_event(data);
	report->all = request.all = data->stats[report->event].all;
	report->has_stacks = dataset_has_stacks(data, report->event);
	report->shows_all_events = options->layout == LAYOUT_RANKING && data->event == ALL_EVENTS &&
				   data->summary.events->len > 1;
	if (options->with_metrics) {
		report->metrics = metrics_new(data);
		report->shows_all_events = true;
	}
	row_context_init(&report->context, data, options->by);
	runs_measure(report, profile);
	report->shows_spreads = report->runs.count && !groupings[options->by].lasts_one_run;
	trust_init(&report->trust, data, report->event, NEED_SAMPLES);
	request.with_events = report->shows_all_events;
	request.run_count = report->shows_spreads ? report->runs.count : 0;
	report->list = options->layout == LAYOUT_RANKING ? ranking_make(&request) :
							   call_tree_make(&request, error);
	return report->list.rows || report->list.tree ? g_steal_pointer(&report) : NULL;
}

void report_free(struct report *report)
{
	g_clear_pointer(&report->list.rows, g_array_unref);
	g_clear_pointer(&report->list.tree, tree_rows_free);
	row_context_deinit(&report->context);
	g_clear_pointer(&report->metrics, metrics_free);
	trust_deinit(&report->trust);
	g_free(report);
}

bool report_is_few(const struct report *report, struct tally tally)
{
	const struct dataset *data = report->data;
	const struct event_summary *running = summary_event(&data->summary, data->running_event);

	return tally.samples < FEW_SAMPLES &&
	       !(data->options.wall &&
		 tally.weight / FEW_SAMPLES >= event_running_ns(running, running->record.period));
}

struct tally report_row_rank(const struct report *report, const struct row *row)
{
	bool by_self = report->options.layout == LAYOUT_RANKING && !report->options.sorts_by_total;

	return by_self && row->self.samples ? row->self : row->total;
}

const struct row *report_next_row(const struct report *report, struct row_cursor *cursor)
{
	const GArray *rows = report->list.rows;

	if (report->list.tree)
		return tree_rows_next(report->list.tree, cursor);
	return cursor->count < rows->len ? &g_array_index(rows, struct row, cursor->count++) : NULL;
}
