// SPDX-License-Identifier: GPL-2.0-only
/* The functions and metrics views of `blip report` as text. */
#include <math.h>

#include "analyze/report/report.h"
#include "capture/advice.h"
#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/text/tree_guides.h"
#include "output/writers.h"

/* Spells @value with the digits that suit a number as large as @scale. */
static struct human_text human_metric(const struct record_metric *record, double value,
				      double scale)
{
	if (record->flags & METRIC_IS_PERCENT)
		return human_printf("%.1f%%", value);
	if (fabs(scale) >= 0.1 && fabs(scale) < 1e9)
		return human_printf("%.*f", fabs(scale) < 100 ? 2 : 0, value);
	return human_printf("%.3g", value);
}

static void metrics_print(const struct printer *out, const struct metrics *metrics)
{
	g_auto(GStrv) obstacles = metric_obstacles_describe(metrics->records);
	const char *label = "Overall";

	for (u32 i = 0; i < metrics->records->len; i++) {
		const struct record_metric *record = metrics_record(metrics, i);
		struct metric_value all;

		if (record->obstacle)
			continue;
		all = metrics_measure(metrics, i, NULL);
		if (all.is_withheld)
			print_item(out, STYLE_BOLD, label, "%s withheld: too few samples",
				   record->name);
		else
			print_item(out, STYLE_BOLD, label, "%s %s %s %s", record->name,
				   human_metric(record, all.value, all.value).text,
				   printer_plus_minus(out),
				   human_metric(record, all.margin, all.value).text);
		label = "";
	}
	for (char **obstacle = obstacles; *obstacle; obstacle++)
		print_item(out, STYLE_YELLOW, obstacle == obstacles ? "Unmeasured" : "", "%s",
			   *obstacle);
}

/* Returns whether a value was withheld. */
static bool metric_cells_add(struct grid *grid, const struct metrics *metrics,
			     const struct tally *tallies)
{
	bool has_withheld = false;

	for (u32 i = 0; i < metrics->records->len; i++) {
		const struct record_metric *record = metrics_record(metrics, i);
		struct metric_value cell;

		if (record->obstacle)
			continue;
		cell = metrics_measure(metrics, i, tallies);
		has_withheld |= cell.is_withheld;
		grid_number(grid, record->name, cell.is_withheld ? STYLE_DIM : STYLE_PLAIN,
			    cell.is_withheld ? "?" :
					       human_metric(record, cell.value, cell.value).text);
	}
	return has_withheld;
}

struct report_table {
	const struct printer *out;
	const struct report *report;
	struct grid grid;
	struct tree_guides tree;
	GString *name;
	bool has_few;
	bool has_withheld;
};

static bool is_tree(const struct report *report)
{
	return report->options.layout != LAYOUT_RANKING;
}

static void share_add(struct report_table *table, const char *title, struct tally tally,
		      struct tally all, bool is_coloured)
{
	double share = tally_share(tally, all);
	bool is_few = report_is_few(table->report, tally);

	table->has_few |= is_few && tally.samples;
	grid_number(&table->grid, title, is_few ? STYLE_DIM : share_style(is_coloured ? share : 0),
		    tally.samples ?
			    human_printf("%s%s", is_few ? "~" : "", human_share(share).text).text :
			    "-");
}

static void amount_add(struct report_table *table, struct tally tally)
{
	const struct event_summary *event = report_event(table->report);
	g_autofree char *title = g_strconcat(totals_are_multiplexed(&event->totals) ? "Est. " : "",
					     event_is_time(event) ? "Time" : "Count", NULL);
	double time_ns = event_time_ns(event, tally.weight);

	if (table->report->metrics && !event_is_time(event) && time_ns >= 0)
		grid_number(&table->grid, "Est. time", STYLE_PLAIN,
			    tally.samples ? human_time((u64)time_ns).text : "-");
	else
		grid_number(&table->grid, title, STYLE_PLAIN,
			    tally.samples ? human_weight(event, tally.weight).text : "-");
	grid_number(&table->grid, "Samples", STYLE_PLAIN,
		    tally.samples ? human_count(tally.samples).text : "-");
}

static struct human_text human_spread(const struct printer *out, const struct spread *spread)
{
	if (spread->mean <= 0)
		return human_printf("-");
	return human_printf("%s%.1f%%", printer_plus_minus(out),
			    100 * spread_deviation(spread) / spread->mean);
}

static void other_events_add(struct report_table *table, const struct row *row)
{
	const struct dataset *data = table->report->data;

	for (u32 i = 0; i < data->summary.events->len; i++)
		if (i != table->report->event)
			share_add(table, summary_event(&data->summary, i)->name, row->events[i],
				  data->stats[i].all, true);
}

/* The share that orders the rows comes first, and the time or count is of the same measure. */
static void numbers_add(struct report_table *table, const struct row *row)
{
	const struct report *report = table->report;
	bool has_totals = report->has_stacks && grouping_is_code(report->options.by);
	bool by_total = is_tree(report) || report->options.sorts_by_total;

	if (has_totals) {
		share_add(table, by_total ? "Total" : "Self", by_total ? row->total : row->self,
			  report->all, true);
		share_add(table, by_total ? "Self" : "Total", by_total ? row->self : row->total,
			  report->all, false);
	} else {
		share_add(table, grouping_is_code(report->options.by) ? "Self" : "Share", row->self,
			  report->all, true);
	}
	amount_add(table, by_total ? row->total : row->self);
	if (row->spread)
		grid_number(&table->grid, "Spread", STYLE_PLAIN,
			    human_spread(table->out, row->spread).text);
	if (report->metrics)
		table->has_withheld |= metric_cells_add(&table->grid, report->metrics, row->events);
	else if (row->events)
		other_events_add(table, row);
}

static void identity_add(struct report_table *table, const struct row *row)
{
	const struct report *report = table->report;
	struct row_identity identity = row_identify(&report->context, row->key);
	const char *name = row->name;

	if (identity.is_inlined)
		name = g_string_append(g_string_assign(table->name, name), " (inlined)")->str;
	if (table->tree.is_compact)
		grid_number(&table->grid, "Depth", STYLE_PLAIN, human_number(row->depth).text);
	grid_text(&table->grid, report->context.by->title, STYLE_PLAIN, name);
	if (is_tree(report)) {
		u32 width;
		struct blob prefix = tree_guides_next(&table->tree, row, &width);

		grid_prefix(&table->grid, prefix, width);
	}
	for (struct row_field *field = identity.fields; field < identity.fields + identity.count;
	     field++) {
		if (field->type == FIELD_TEXT && field->title)
			grid_text(&table->grid, field->title, STYLE_CYAN, field->text ?: "");
		else if (field->title)
			grid_number(&table->grid, field->title, STYLE_PLAIN,
				    human_number(field->number).text);
	}
}

static void legend_print(const struct report_table *table)
{
	const struct report *report = table->report;
	const char *option = report->options.min_share > 0 ? "--min-share 0" : "--limit 0";
	struct human_text rows = human_plural(report->list.hidden, "more row");
	const char *dots = printer_dots(table->out);

	if (report->list.hidden && is_tree(report))
		print_item(table->out, STYLE_DIM, dots, "%s; see %s", rows.text, option);
	else if (report->list.hidden)
		print_item(table->out, STYLE_DIM, dots, "%s with %s; see %s", rows.text,
			   human_share(tally_share(report->list.hidden_self, report->all)).text,
			   option);
	if (table->has_few)
		print_item(table->out, STYLE_DIM, "~", "fewer than %d samples: too few to rank",
			   FEW_SAMPLES);
	if (table->has_withheld)
		print_item(table->out, STYLE_DIM, "?",
			   "withheld: too few samples; record for longer or at a higher rate");
}

static void rows_add(void *context)
{
	struct report_table *table = context;
	struct row_cursor cursor = {};
	const struct row *row;
	u32 number_count = 0;

	while ((row = report_next_row(table->report, &cursor))) {
		if (row->repeats_numbers)
			grid_repeat(&table->grid, number_count);
		else
			numbers_add(table, row);
		number_count = table->grid.cell_count;
		identity_add(table, row);
		grid_end_row(&table->grid);
	}
}

static void table_print(const struct printer *out, const struct report *report)
{
	g_autoptr(GString) name = g_string_new(NULL);
	struct report_table table = { .out = out, .report = report, .name = name };

	tree_guides_init(&table.tree, is_tree(report) ? report->list.tree->depth : 0,
			 out->has_unicode);
	grid_print_stream(&table.grid, out, rows_add, &table);
	legend_print(&table);
	tree_guides_deinit(&table.tree);
}

static void event_print(const struct printer *out, const struct report *report, u32 index)
{
	const struct dataset *data = report->data;
	const struct event_summary *event = summary_event(&data->summary, index);
	g_autofree char *description = event_describe(event);
	g_autoptr(GString) text = g_string_new(NULL);
	u64 known = event->read.samples + event->not_sampled.samples;
	struct tally all = data->stats[index].all;

	if (all.samples < known)
		g_string_printf(text, "%s of ", human_count(all.samples).text);
	g_string_append(text, human_plural(known, "sample").text);
	if (event->not_sampled.samples)
		g_string_append_printf(text, " (%s were due but not taken)",
				       human_count(event->not_sampled.samples).text);
	g_string_append_printf(text, ", %s%s", human_weight(event, all.weight).text,
			       totals_are_multiplexed(&event->totals) ? " (estimated)" : "");
	if (event->totals.idle && !filter_is_set(data->options.filter) && event_is_time(event))
		g_string_append_printf(text, "; the CPUs were %.0f%% idle",
				       100 * share_of(event->totals.idle, MAX(event->totals.fired,
									      event->totals.idle)));
	print_item(out, STYLE_BOLD, index == report->event ? "Event" : "Beside it", "%s: %s",
		   description, text->str);
}

static void events_print(const struct printer *out, const struct report *report)
{
	const struct summary *summary = &report->data->summary;
	g_autoptr(GString) others = g_string_new(NULL);

	event_print(out, report, report->event);
	for (u32 i = 0; i < summary->events->len; i++) {
		if (i == report->event)
			continue;
		if (report->shows_all_events && !report->metrics)
			event_print(out, report, i);
		else
			g_string_append_printf(others, "%s%s", others->len ? ", " : "",
					       summary_event(summary, i)->name);
	}
	if (others->len && report->metrics)
		print_item(out, STYLE_BOLD, "Beside it", "%s", others->str);
	else if (others->len && !report->data->options.wall)
		print_item(out, STYLE_BOLD, "Not shown", "%s; choose with --event", others->str);
}

static void runs_print(const struct printer *out, const struct report *report)
{
	const struct event_summary *event = report_event(report);
	const struct spread *runs = &report->runs;

	if (runs->count)
		print_item(out, STYLE_BOLD, "Runs", "%s, each %s %s %s, from %s to %s",
			   human_count(runs->count).text, human_weight(event, (u64)runs->mean).text,
			   printer_plus_minus(out),
			   human_weight(event, (u64)spread_deviation(runs)).text,
			   human_weight(event, runs->least).text,
			   human_weight(event, runs->most).text);
}

static void layout_print(const struct printer *out, const struct report_options *options)
{
	if (options->layout == LAYOUT_CALLERS)
		print_item(out, STYLE_BOLD, "Callers", "of %s, nearest first", options->function);
	else if (options->layout == LAYOUT_CALLEES)
		print_item(out, STYLE_BOLD, "Callees", "of %s", options->function);
}

void report_write_text(const struct printer *out, const struct report *report)
{
	const struct dataset *data = report->data;

	recording_print(out, data);
	events_print(out, report);
	runs_print(out, report);
	layout_print(out, &report->options);
	if (report->metrics)
		metrics_print(out, report->metrics);
	fputc('\n', out->file);
	if (report->all.samples)
		table_print(out, report);
	else if (filter_is_set(data->options.filter))
		fputs("No samples pass the filters.\n", out->file);
	else
		fputs("No samples.\n", out->file);
	trust_print(out, data, report->event, &report->trust);
}
