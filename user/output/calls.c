// SPDX-License-Identifier: GPL-2.0-only
#include "output/calls.h"
#include "output/json/csv.h"
#include "output/json/summary.h"
#include "output/report.h"
#include "output/text/figure.h"
#include "output/text/grid.h"
#include "output/text/trust.h"

static void amount_add(struct grid *grid, const char *title, const struct calls *calls,
		       struct tally tally, double amount, const char *mark)
{
	u64 rounded = (u64)CLAMP(amount + 0.5, 0, (double)INT64_MAX);
	struct figure figure =
		calls_are_timed(calls) ? figure_time(rounded) : figure_count(rounded);
	g_autofree char *text =
		g_strconcat(mark, tally_is_few(tally) ? "~" : "", figure.text, NULL);

	grid_cell(grid, title, COLUMN_NUMBER, tally.samples < FEW_SAMPLES ? INK_DIM : INK_PLAIN,
		  tally.samples && amount >= 0 ? text : "-");
}

static void row_add(struct grid *grid, const struct calls *calls, const struct call_row *row)
{
	g_autofree char *count =
		g_strconcat(row->is_short ? ">=" : "", figure_count(row->calls).text, NULL);
	const char *mark = call_row_is_distorted(calls, row) ? "!" : "";

	grid_cell(grid, "Calls", COLUMN_NUMBER, INK_BOLD, count);
	amount_add(grid, "Self", calls, row->self, calls_amount(calls, row->self), "");
	amount_add(grid, "Self/call", calls, row->self, calls_amount_each(calls, row, row->self),
		   mark);
	if (calls->report->has_stacks) {
		amount_add(grid, "Total", calls, row->total, calls_amount(calls, row->total), "");
		amount_add(grid, "Total/call", calls, row->total,
			   calls_amount_each(calls, row, row->total), mark);
	}
	grid_cell(grid, "Samples", COLUMN_NUMBER, INK_PLAIN, figure_count(row->self.samples).text);
	grid_cell(grid, "Function", COLUMN_TEXT, INK_PLAIN, row->name);
	grid_cell(grid, "Module", COLUMN_TEXT, INK_CYAN, row->module);
	grid_end_row(grid);
}

static void legend_print(const struct page *page, const struct calls *calls)
{
	bool has_few = false, has_short = false;
	u64 cost_ns = 0;

	array_for_each(const struct call_row, row, calls->rows) {
		has_few |= tally_is_few(row->self) || tally_is_few(row->total);
		has_short |= row->is_short;
		cost_ns = MAX(cost_ns, call_row_is_distorted(calls, row) ? row->cost_ns : 0);
	}
	if (calls->hidden_rows)
		page_item(page, INK_DIM, page->has_unicode ? "…" : "...", "%s; see --limit 0",
			  figure_plural(calls->hidden_rows, "more row").text);
	if (has_few)
		page_item(page, INK_DIM, "~", "fewer than %d samples: a rough figure", FEW_SAMPLES);
	if (cost_ns)
		page_item(page, INK_YELLOW, "!", "distorted: counting adds up to %s to a call",
			  figure_time(cost_ns).text);
	if (has_short)
		page_item(page, INK_YELLOW,
			  ">=", "some processes were not counted: too many started at once");
	if (calls->mismatch)
		page_item(page, INK_YELLOW, "Per call", "withheld: %s", calls->mismatch);
}

void calls_write_text(const struct page *page, const struct calls *calls)
{
	const struct report *report = calls->report;
	const struct event_summary *event = summary_event(&report->scan->summary, report->event);
	struct grid grid;

	report_subject_print(page, report->scan);
	page_item(page, INK_BOLD, "Calls", "counted by uprobes; %s from %s of %s",
		  calls_are_timed(calls) ? "CPU time is" : "the other figures are events,",
		  figure_plural(report->all.samples, "sample").text, event->name);
	page_item(page, INK_BOLD, "Not shown", "other functions; see --view functions");
	fputc('\n', page->out);
	grid_init(&grid);
	array_for_each(const struct call_row, row, calls->rows)
		row_add(&grid, calls, row);
	grid_print(&grid, page);
	grid_deinit(&grid);
	legend_print(page, calls);
	fputc('\n', page->out);
	trust_print(page, report);
}

static void amount_set(json_t *object, const char *key, double amount)
{
	if (amount < 0)
		json_set_null(object, key);
	else
		json_set_real(object, key, amount);
}

static json_t *row_json(const struct calls *calls, const struct call_row *row)
{
	bool has_stacks = calls->report->has_stacks;
	json_t *object = json_object();

	json_set_text(object, "name", row->name);
	json_set_count(object, "calls", row->calls);
	json_set_flag(object, "exact", !row->is_short);
	json_set_count(object, "samples", row->self.samples);
	amount_set(object, "self", calls_amount(calls, row->self));
	amount_set(object, "self_per_call", calls_amount_each(calls, row, row->self));
	json_set_count(object, "total_samples", row->total.samples);
	amount_set(object, "total", has_stacks ? calls_amount(calls, row->total) : -1);
	amount_set(object, "total_per_call",
		   has_stacks ? calls_amount_each(calls, row, row->total) : -1);
	json_set_flag(object, "few_samples", row->self.samples < FEW_SAMPLES);
	json_set_count(object, "probe_cost_ns", row->cost_ns);
	json_set_flag(object, "distorted", call_row_is_distorted(calls, row));
	json_set_text(object, "module", row->module);
	json_set_text(object, "path", row->path);
	return object;
}

void calls_write_csv(const struct page *page, const struct calls *calls)
{
	json_auto_t *header = row_json(calls, &(struct call_row){});

	csv_print(page->out, header, true);
	array_for_each(const struct call_row, row, calls->rows) {
		json_auto_t *fields = row_json(calls, row);

		csv_print(page->out, fields, false);
	}
}

void calls_write_json(const struct page *page, const struct calls *calls)
{
	const struct report *report = calls->report;
	const struct summary *summary = &report->scan->summary;
	json_auto_t *head = json_object();
	u32 index = 0;

	json_set_text(head, "view", "calls");
	summary_json_set(head, summary);
	json_set_text(head, "event", summary_event(summary, report->event)->name);
	json_set_text(head, "unit", calls_are_timed(calls) ? "ns" : "events");
	json_set_text(head, "per_call_withheld", calls->mismatch);
	trust_json_set(json_set_object(head, "trust"), &report->trust, summary);
	json_set_count(head, "hidden_rows", calls->hidden_rows);
	json_rows_begin(page->out, head, "rows");
	array_for_each(const struct call_row, row, calls->rows) {
		json_auto_t *fields = row_json(calls, row);

		json_rows_add(page->out, fields, index++);
	}
	json_rows_end(page->out);
}
