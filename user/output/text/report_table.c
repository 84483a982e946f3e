// SPDX-License-Identifier: GPL-2.0-only
#include "output/metrics.h"
#include "output/text/figure.h"
#include "output/text/grid.h"
#include "output/text/report_table.h"
#include "output/text/tree_guides.h"

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02

static const char *const name_titles[] = {
	[BY_FUNCTION] = "Function", [BY_LINE] = "Line", [BY_MODULE] = "Module",
	[BY_THREAD] = "Thread",	    [BY_CPU] = "CPU",	[BY_PROCESS] = "Process",
	[BY_TASK] = "Task",
};

struct sheet {
	const struct page *page;
	const struct report *report;
	struct grid grid;
	struct tree_guides tree;
	bool has_few;
	bool has_withheld;
	bool has_hosts;
	bool has_frames;
};

static bool is_tree(const struct report *report)
{
	return report->options.view != VIEW_RANKING;
}

static enum ink share_ink(bool is_thin, double share)
{
	if (is_thin)
		return INK_DIM;
	if (share >= HOT_SHARE)
		return INK_RED;
	return share >= WARM_SHARE ? INK_YELLOW : INK_PLAIN;
}

static void share_add(struct sheet *sheet, const char *title, struct tally part, struct tally all,
		      bool shows_heat)
{
	double share = tally_share(part, all);
	bool is_thin = report_is_thin(sheet->report, part), is_few = is_thin && part.samples;
	g_autofree char *text = g_strconcat(is_few ? "~" : "", figure_share(share).text, NULL);

	sheet->has_few |= is_few;
	grid_cell(&sheet->grid, title, COLUMN_NUMBER, share_ink(is_thin, shows_heat ? share : 0),
		  part.samples ? text : "-");
}

static void number_add(struct sheet *sheet, const char *title, u64 number)
{
	g_autofree char *text = g_strdup_printf("%" PRIu64, number);

	grid_cell(&sheet->grid, title, COLUMN_NUMBER, INK_PLAIN, text);
}

static void detail_add(struct sheet *sheet, const char *title, const char *text)
{
	grid_cell(&sheet->grid, title, COLUMN_TEXT, INK_CYAN, text ?: "");
}

static void amount_add(struct sheet *sheet, struct tally tally)
{
	const struct event_summary *event =
		summary_event(&sheet->report->scan->summary, sheet->report->event);
	g_autofree char *title = g_strconcat(totals_are_multiplexed(&event->totals) ? "Est. " : "",
					     event_is_time(event) ? "Time" : "Count", NULL);
	double time_ns = event_time_ns(event, tally.weight);

	if (sheet->report->metrics && !event_is_time(event) && time_ns >= 0)
		grid_cell(&sheet->grid, "Est. time", COLUMN_NUMBER, INK_PLAIN,
			  tally.samples ? figure_time((u64)time_ns).text : "-");
	else
		grid_cell(&sheet->grid, title, COLUMN_NUMBER, INK_PLAIN,
			  tally.samples ? figure_weight(event, tally.weight).text : "-");
	grid_cell(&sheet->grid, "Samples", COLUMN_NUMBER, INK_PLAIN,
		  tally.samples ? figure_count(tally.samples).text : "-");
}

static void spread_add_cell(struct sheet *sheet, const struct spread *spread)
{
	g_autofree char *text = NULL;

	if (spread->mean > 0)
		text = g_strdup_printf("%s%.1f%%", sheet->page->has_unicode ? "±" : "+-",
				       100 * spread_deviation(spread) / spread->mean);
	grid_cell(&sheet->grid, "Spread", COLUMN_NUMBER, INK_PLAIN, text ?: "-");
}

static void other_events_add(struct sheet *sheet, const struct row *row)
{
	const struct scan *scan = sheet->report->scan;

	for (u32 i = 0; i < scan->summary.events->len; i++)
		if (i != sheet->report->event)
			share_add(sheet, summary_event(&scan->summary, i)->name, row->events[i],
				  scan->hits[i].all, true);
}

/* The figure that orders the rows comes first, and the amount is of that one. */
static void figures_add(struct sheet *sheet, const struct row *row)
{
	const struct report *report = sheet->report;
	bool has_totals = report->has_stacks && row_kind_is_code(report->options.by);
	bool by_total = is_tree(report) || report->options.sorts_by_total;

	if (has_totals) {
		share_add(sheet, by_total ? "Total" : "Self", by_total ? row->total : row->self,
			  report->all, true);
		share_add(sheet, by_total ? "Self" : "Total", by_total ? row->self : row->total,
			  report->all, false);
	} else {
		share_add(sheet, row_kind_is_code(report->options.by) ? "Self" : "Share", row->self,
			  report->all, true);
	}
	amount_add(sheet, by_total ? row->total : row->self);
	if (row->spread)
		spread_add_cell(sheet, row->spread);
	if (report->metrics)
		sheet->has_withheld |= metric_cells_add(&sheet->grid, report->metrics, row->events);
	else if (row->events)
		other_events_add(sheet, row);
}

static void name_add(struct sheet *sheet, const struct row *row)
{
	const struct report *report = sheet->report;
	bool is_inlined = report->options.by == BY_FUNCTION &&
			  frame_get(&report->scan->frames, row->key)->inlined;
	g_autofree char *name = g_strconcat(row->name, is_inlined ? " (inlined)" : "", NULL);

	if (sheet->tree.is_compact)
		number_add(sheet, "Depth", row->depth);
	grid_cell(&sheet->grid, name_titles[report->options.by], COLUMN_TEXT, INK_PLAIN, name);
	if (is_tree(report)) {
		g_autofree char *prefix =
			tree_guides_prefix(&sheet->tree, (u32)(row - report_row(report, 0)));

		grid_prefix(&sheet->grid, prefix);
	}
}

static void frame_details_add(struct sheet *sheet, const struct frame *frame)
{
	const struct frames *frames = &sheet->report->scan->frames;

	if (frames->grain == GRAIN_LINE)
		detail_add(sheet, "Function", frame->file ? frame->function : "");
	detail_add(sheet, "Module", module_get(frames, frame->module)->name);
}

static void process_details_add(struct sheet *sheet, const struct process_entry *process)
{
	number_add(sheet, "PID", process->pid);
	if (sheet->has_hosts)
		detail_add(sheet, "Host", process->host_name);
}

static void thread_details_add(struct sheet *sheet, const struct thread_entry *thread)
{
	const struct process_entry *process =
		thread_table_process_get(&sheet->report->scan->threads, thread->process);

	number_add(sheet, "TID", thread->tid);
	detail_add(sheet, "Process", process->name);
	process_details_add(sheet, process);
}

static void details_add(struct sheet *sheet, u32 key)
{
	const struct scan *scan = sheet->report->scan;
	const struct module *module;

	switch (sheet->report->options.by) {
	case BY_FUNCTION:
	case BY_LINE:
		frame_details_add(sheet, frame_get(&scan->frames, key));
		break;
	case BY_MODULE:
		module = module_get(&scan->frames, key);
		detail_add(sheet, "Path", *module->path == '[' ? "" : module->path);
		break;
	case BY_THREAD:
		thread_details_add(sheet, thread_table_thread_get(&scan->threads, key));
		break;
	case BY_PROCESS:
		process_details_add(sheet, thread_table_process_get(&scan->threads, key));
		break;
	case BY_TASK:
		if (sheet->has_frames)
			detail_add(sheet, "Frame",
				   thread_table_task_get(&scan->threads, key)->frame);
		break;
	case BY_CPU:
		break;
	}
}

static void sheet_survey(struct sheet *sheet)
{
	const struct thread_table *threads = &sheet->report->scan->threads;

	array_for_each(struct process_entry, process, threads->processes)
		sheet->has_hosts |= process->host_name != threads->host_name;
	array_for_each(struct task_entry, task, threads->tasks)
		sheet->has_frames |= task->frame != NULL;
}

static void legend_print(const struct sheet *sheet)
{
	const struct report *report = sheet->report;
	const char *option = report->options.min_share > 0 ? "--min-share 0" : "--limit 0";
	struct figure rows = figure_plural(report->hidden_rows, "more row");
	const char *dots = sheet->page->has_unicode ? "…" : "...";

	if (report->hidden_rows && is_tree(report))
		page_item(sheet->page, INK_DIM, dots, "%s; see %s", rows.text, option);
	else if (report->hidden_rows)
		page_item(sheet->page, INK_DIM, dots, "%s with %s; see %s", rows.text,
			  figure_share(tally_share(report->hidden_self, report->all)).text, option);
	if (sheet->has_few)
		page_item(sheet->page, INK_DIM, "~", "fewer than %d samples: too few to rank",
			  FEW_SAMPLES);
	if (sheet->has_withheld)
		page_item(sheet->page, INK_DIM, "?",
			  "withheld: too few samples; record for longer or at a higher rate");
}

void report_table_print(const struct page *page, const struct report *report)
{
	struct sheet sheet = { .page = page, .report = report };

	sheet_survey(&sheet);
	grid_init(&sheet.grid);
	tree_guides_init(&sheet.tree, report, page->has_unicode);
	array_for_each(struct row, row, report->rows) {
		figures_add(&sheet, row);
		name_add(&sheet, row);
		details_add(&sheet, row->key);
		grid_end_row(&sheet.grid);
	}
	grid_print(&sheet.grid, page);
	legend_print(&sheet);
	tree_guides_deinit(&sheet.tree);
	grid_deinit(&sheet.grid);
}
