// SPDX-License-Identifier: GPL-2.0-only
/* The calls view of `blip report` as text. */
#include <math.h>

#include "analyze/report/calls.h"
#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/writers.h"

static void amount_add(struct grid *grid, const char *title, const struct call_counts *calls,
		       struct tally tally, double amount, const char *mark)
{
	u64 rounded = isnan(amount) ? 0 : (u64)MIN(amount + 0.5, (double)INT64_MAX);
	struct human_text human = calls->is_timed ? human_time(rounded) : human_count(rounded);
	struct human_text marked =
		human_printf("%s%s%s", mark, tally_is_few(tally) ? "~" : "", human.text);

	grid_number(grid, title, tally.samples < FEW_SAMPLES ? STYLE_DIM : STYLE_PLAIN,
		    tally.samples && !isnan(amount) ? marked.text : "-");
}

static void row_add(struct grid *grid, const struct call_counts *calls, const struct call_row *row)
{
	struct human_text count =
		human_printf("%s%s", row->is_short ? ">=" : "", human_count(row->calls).text);
	const char *mark = row->is_distorted ? "!" : "";

	grid_number(grid, "Calls", STYLE_BOLD, count.text);
	amount_add(grid, "Self", calls, row->self.tally, row->self.all, "");
	amount_add(grid, "Self/call", calls, row->self.tally, row->self.per_call, mark);
	if (calls->report->has_stacks) {
		amount_add(grid, "Total", calls, row->total.tally, row->total.all, "");
		amount_add(grid, "Total/call", calls, row->total.tally, row->total.per_call, mark);
	}
	grid_number(grid, "Samples", STYLE_PLAIN, human_count(row->self.tally.samples).text);
	grid_text(grid, "Function", STYLE_PLAIN, row->name);
	grid_text(grid, "Module", STYLE_CYAN, row->module);
	grid_end_row(grid);
}

static void legend_print(const struct printer *out, const struct call_counts *calls)
{
	bool has_few = false, has_short = false;
	u64 cost_ns = 0;

	array_for_each(const struct call_row, row, calls->rows) {
		has_few |= tally_is_few(row->self.tally) || tally_is_few(row->total.tally);
		has_short |= row->is_short;
		cost_ns = MAX(cost_ns, row->is_distorted ? row->cost_ns : 0);
	}
	hidden_rows_print(out, calls->hidden_rows);
	if (has_few)
		print_item(out, STYLE_DIM, "~", "fewer than %d samples: a rough figure",
			   FEW_SAMPLES);
	if (cost_ns)
		print_item(out, STYLE_YELLOW, "!", "distorted: counting adds up to %s to a call",
			   human_time(cost_ns).text);
	if (has_short)
		print_item(out, STYLE_YELLOW,
			   ">=", "some processes were not counted: too many started at once");
	if (calls->mismatch)
		print_item(out, STYLE_YELLOW, "Per call", "withheld: %s", calls->mismatch);
}

void calls_write_text(const struct printer *out, const struct call_counts *calls)
{
	const struct report *report = calls->report;
	const struct event_summary *event = report_event(report);
	struct grid grid = {};

	recording_print(out, report->data);
	print_item(out, STYLE_BOLD, "Calls", "counted by uprobes; %s from %s of %s",
		   calls->is_timed ? "CPU time is" : "the other figures are events,",
		   human_plural(report->all.samples, "sample").text, event->name);
	print_item(out, STYLE_BOLD, "Not shown", "other functions; see --view functions");
	fputc('\n', out->file);
	array_for_each(const struct call_row, row, calls->rows)
		row_add(&grid, calls, row);
	grid_print(&grid, out);
	legend_print(out, calls);
	trust_print(out, report->data, report->event, &report->trust);
}
