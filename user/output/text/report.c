// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "output/metrics.h"
#include "output/report.h"
#include "output/text/figure.h"
#include "output/text/report_table.h"
#include "output/text/trust.h"
#include "output/text/wording.h"

/* A command line can be pages long; 'blip info' has all of it. */
#define MAX_TARGET_WIDTH 130

static void target_print(const struct page *page, const struct summary *summary)
{
	const char *target = summary_capture(summary, 0)->setup.target;
	g_autofree char *printable = text_printable(target);
	g_autofree char *shortened = page_shorten(page, printable, MAX_TARGET_WIDTH);
	bool has_others = false;

	pointers_for_each(struct capture_summary, capture, summary->captures)
		has_others |= strcmp(capture->setup.target, target) != 0;
	page_item(page, INK_BOLD, "Target", "%s%s", shortened, has_others ? ", and others" : "");
}

static void recording_print(const struct page *page, const struct summary *summary)
{
	const struct capture_summary *first = summary_capture(summary, 0);
	struct figure duration = figure_time(summary_totals(summary).duration_ns);
	g_autofree char *host = host_describe(first->machine.host_name);
	g_autofree char *stacks = stacks_describe(&first->setup);

	if (summary->captures->len > 1)
		page_item(page, INK_BOLD, "Recorded", "%s in %s, source %s", duration.text,
			  figure_plural(summary->captures->len, "capture").text,
			  summary_source(summary));
	else
		page_item(page, INK_BOLD, "Recorded", "%s%s, source %s, %s", duration.text, host,
			  first->setup.source, stacks);
}

static void event_print(const struct page *page, const struct report *report, u32 index)
{
	const struct scan *scan = report->scan;
	const struct event_summary *event = summary_event(&scan->summary, index);
	g_autofree char *description = event_describe(event);
	g_autoptr(GString) text = g_string_new(NULL);
	u64 known = event->read.samples + event->not_sampled.samples;
	struct tally all = scan->hits[index].all;

	if (all.samples < known)
		g_string_printf(text, "%s of ", figure_count(all.samples).text);
	g_string_append(text, figure_plural(known, "sample").text);
	if (event->not_sampled.samples)
		g_string_append_printf(text, " (%s were due but not taken)",
				       figure_count(event->not_sampled.samples).text);
	g_string_append_printf(text, ", %s%s", figure_weight(event, all.weight).text,
			       totals_are_multiplexed(&event->totals) ? " (estimated)" : "");
	if (event->totals.idle && !filter_is_set(scan->options.filter) && event_is_time(event))
		g_string_append_printf(text, "; the CPUs were %.0f%% idle",
				       100 * share_of(event->totals.idle, MAX(event->totals.fired,
									      event->totals.idle)));
	page_item(page, INK_BOLD, index == report->event ? "Event" : "Beside it", "%s: %s",
		  description, text->str);
}

static void events_print(const struct page *page, const struct report *report)
{
	const struct summary *summary = &report->scan->summary;
	g_autoptr(GString) others = g_string_new(NULL);

	event_print(page, report, report->event);
	for (u32 i = 0; i < summary->events->len; i++) {
		if (i == report->event)
			continue;
		if (report->shows_all_events && !report->metrics)
			event_print(page, report, i);
		else
			g_string_append_printf(others, "%s%s", others->len ? ", " : "",
					       summary_event(summary, i)->name);
	}
	if (others->len && report->metrics)
		page_item(page, INK_BOLD, "Beside it", "%s", others->str);
	else if (others->len && !report->scan->options.wall)
		page_item(page, INK_BOLD, "Not shown", "%s; choose with --event", others->str);
}

static void runs_print(const struct page *page, const struct report *report)
{
	const struct event_summary *event = summary_event(&report->scan->summary, report->event);
	const struct spread *runs = &report->runs;

	if (runs->count)
		page_item(page, INK_BOLD, "Runs", "%s, each %s %s %s, from %s to %s",
			  figure_count(runs->count).text,
			  figure_weight(event, (u64)runs->mean).text,
			  page->has_unicode ? "±" : "+-",
			  figure_weight(event, (u64)spread_deviation(runs)).text,
			  figure_weight(event, runs->least).text,
			  figure_weight(event, runs->most).text);
}

static void lists_append(GString *text, const char *what, const char *how, const GPtrArray *lists)
{
	for (u32 i = 0; lists && i < lists->len; i++)
		if (i)
			g_string_append_printf(text, ",%s", (char *)lists->pdata[i]);
		else
			g_string_append_printf(text, "; %s %s%s", what, how,
					       (char *)lists->pdata[i]);
}

static void names_append(GString *text, const char *what, const struct name_filter *filter)
{
	lists_append(text, what, "", filter->include);
	lists_append(text, what, "other than ", filter->exclude);
}

static void cpus_append(GString *text, const struct cpu_list *cpus)
{
	const char *separator = "; CPUs ";

	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++) {
		bool follows = cpu && cpu_list_has(cpus, cpu - 1);

		if (!cpu_list_has(cpus, cpu) || (follows && cpu_list_has(cpus, cpu + 1)))
			continue;
		g_string_append_printf(text, "%s%u", follows ? "-" : separator, cpu);
		separator = ",";
	}
}

static void filter_print(const struct page *page, const struct filter *filter)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (filter_has_time(filter))
		g_string_printf(text, "; %s to %s", figure_moment(filter->from_ns).text,
				filter->until_ns == UINT64_MAX ?
					"the end" :
					figure_moment(filter->until_ns).text);
	names_append(text, "processes", &filter->processes);
	names_append(text, "threads", &filter->threads);
	names_append(text, "tasks", &filter->tasks);
	names_append(text, "modules", &filter->modules);
	cpus_append(text, &filter->cpus);
	if (text->len)
		page_item(page, INK_BOLD, "Only", "%s", text->str + strlen("; "));
}

static void view_print(const struct page *page, const struct report_options *options)
{
	if (options->view == VIEW_CALLERS)
		page_item(page, INK_BOLD, "Callers", "of %s, nearest first", options->function);
	else if (options->view == VIEW_CALLEES)
		page_item(page, INK_BOLD, "Callees", "of %s", options->function);
}

void report_subject_print(const struct page *page, const struct scan *scan)
{
	target_print(page, &scan->summary);
	recording_print(page, &scan->summary);
	filter_print(page, scan->options.filter);
}

void report_write_text(const struct page *page, const struct report *report)
{
	const struct scan *scan = report->scan;

	report_subject_print(page, scan);
	events_print(page, report);
	runs_print(page, report);
	view_print(page, &report->options);
	if (report->metrics)
		metrics_print(page, report->metrics);
	fputc('\n', page->out);
	if (report->all.samples)
		report_table_print(page, report);
	else if (filter_is_set(scan->options.filter))
		fputs("No samples pass the filters.\n", page->out);
	else
		fputs("No samples.\n", page->out);
	fputc('\n', page->out);
	trust_print(page, report);
}
