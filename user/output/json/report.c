// SPDX-License-Identifier: GPL-2.0-only
#include "output/json/row.h"
#include "output/json/summary.h"
#include "output/metrics.h"
#include "output/report.h"

static void events_set(json_t *root, const struct scan *scan)
{
	json_t *events = json_set_array(root, "events");

	for (u32 i = 0; i < scan->summary.events->len; i++) {
		json_t *event = event_json_add(events, scan, summary_event(&scan->summary, i));

		json_set_count(event, "selected_samples", scan->hits[i].all.samples);
		json_set_count(event, "selected_weight", scan->hits[i].all.weight);
	}
}

static void runs_set(json_t *root, const struct spread *runs)
{
	json_t *object;

	if (!runs->count) {
		json_set_null(root, "runs");
		return;
	}
	object = json_set_object(root, "runs");
	json_set_count(object, "count", runs->count);
	spread_json_set(object, runs);
}

static json_t *head_json(const struct report *report)
{
	const struct summary *summary = &report->scan->summary;
	const struct event_summary *event = summary_event(summary, report->event);
	json_t *root = json_object();

	json_set_text(root, "view",
		      report->metrics ? "metrics" : report_view_names[report->options.view]);
	json_set_text(root, "by", row_kind_names[report->options.by]);
	summary_json_set(root, summary);
	json_set_text(root, "event", event->name);
	json_set_count(root, "samples", report->all.samples);
	json_set_count(root, "weight", report->all.weight);
	json_set_text(root, "unit", event_is_time(event) ? "ns" : "events");
	json_set_flag(root, "estimated", totals_are_multiplexed(&event->totals));
	json_set_flag(root, "stacks", report->has_stacks);
	runs_set(root, &report->runs);
	events_set(root, report->scan);
	if (report->metrics)
		metrics_json_set(root, report->metrics);
	trust_json_set(json_set_object(root, "trust"), &report->trust, summary);
	json_set_count(root, "hidden_rows", report->hidden_rows);
	return root;
}

void report_write_json(const struct page *page, const struct report *report)
{
	json_auto_t *head = head_json(report);

	json_rows_begin(page->out, head, "rows");
	for (u32 i = 0; i < report->rows->len; i++) {
		json_auto_t *row = row_json(report, report_row(report, i));

		json_rows_add(page->out, row, i);
	}
	json_rows_end(page->out);
}
