// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "output/json/csv.h"
#include "output/json/summary.h"
#include "output/report.h"
#include "output/text/figure.h"
#include "output/text/grid.h"
#include "output/text/wording.h"
#include "output/waits.h"

#define BAR_WIDTH 32
#define MAX_LEVEL_ROWS 17
/* Neighbouring spans whose threads differ by less than this part of the CPUs share a line. */
#define PHASE_TOLERANCE 0.08

static double idle_total_ns(const struct concurrency *concurrency)
{
	double sum_ns = 0;

	array_for_each(const struct concurrency_row, row, concurrency->rows)
		sum_ns += row->idle_ns;
	return sum_ns;
}

static u32 shown_count(const struct concurrency *concurrency, const struct report_options *options)
{
	double all_ns = idle_total_ns(concurrency);
	u32 count = 0;

	array_for_each(const struct concurrency_row, row, concurrency->rows)
		if (row_is_shown(options, count, all_ns > 0 ? row->idle_ns / all_ns : 1))
			count++;
	return count;
}

static const struct concurrency_row *row_at(const struct concurrency *concurrency, u32 index)
{
	return &g_array_index(concurrency->rows, struct concurrency_row, index);
}

static double row_threads(const struct concurrency_row *row)
{
	return row->time_ns ? row->crowd_ns / (double)row->time_ns : 0;
}

/* The module of code, or the ID of a thread; NULL for a module. */
static char *row_detail(const struct concurrency *concurrency, const struct concurrency_row *row)
{
	const struct scan *scan = concurrency->scan;

	if (!row->name || concurrency->by == BY_MODULE)
		return NULL;
	if (concurrency->by == BY_THREAD)
		return g_strdup_printf("%u",
				       thread_table_thread_get(&scan->threads, row->key)->tid);
	return g_strdup(
		module_get(&scan->frames, frame_get(&scan->frames, row->key)->module)->name);
}

static void mean_cell(struct grid *grid, const char *title, double mean)
{
	char text[32];

	g_snprintf(text, sizeof(text), "%.2f", mean);
	grid_cell(grid, title, COLUMN_NUMBER, INK_PLAIN, text);
}

static void bar_cell(struct grid *grid, const struct page *page, double share)
{
	g_autoptr(GString) bar = g_string_new(NULL);

	for (long i = lround(MIN(share, 1) * BAR_WIDTH); i > 0; i--)
		g_string_append(bar, page->has_unicode ? "█" : "#");
	grid_cell(grid, "", COLUMN_TEXT, INK_CYAN, bar->str);
	grid_end_row(grid);
}

static void levels_print(const struct page *page, const struct concurrency *concurrency)
{
	const struct concurrency_level *levels = (void *)concurrency->levels->data;
	u32 count = concurrency->levels->len, step;
	struct grid grid;

	while (count > 1 && !levels[count - 1].running_ns)
		count--;
	step = MAX((count + MAX_LEVEL_ROWS - 4) / (MAX_LEVEL_ROWS - 2), 1);
	grid_init(&grid);
	for (u32 first = 0, last; first < count; first = last + 1) {
		g_autofree char *name = NULL;
		u64 time_ns = 0;

		last = MIN(first < 2 ? first : first + step - 1, count - 1);
		for (u32 i = first; i <= last; i++)
			time_ns += levels[i].running_ns;
		name = first < last ? g_strdup_printf("%u-%u", first, last) :
				      g_strdup_printf("%u", first);
		grid_cell(&grid, "Running", COLUMN_NUMBER, INK_PLAIN, name);
		grid_cell(&grid, "Time", COLUMN_NUMBER, INK_PLAIN, figure_time(time_ns).text);
		grid_cell(&grid, "Share", COLUMN_NUMBER, INK_PLAIN,
			  figure_share(share_of(time_ns, concurrency->all.elapsed_ns)).text);
		bar_cell(&grid, page, share_of(time_ns, concurrency->all.elapsed_ns));
	}
	section_print(page, "Time by the number of running threads", &grid, 0);
}

static double mean_running(const struct concurrency_bucket *bucket)
{
	return share_of(bucket->running_ns, bucket->elapsed_ns);
}

static double serial_share(const struct concurrency_bucket *bucket)
{
	return share_of(bucket->serial_ns, bucket->elapsed_ns);
}

static bool phase_extend(struct concurrency_bucket *phase, const struct concurrency_bucket *next,
			 u32 cpu_count)
{
	if (next->capture != phase->capture || next->from_ns != phase->until_ns ||
	    fabs(mean_running(next) - mean_running(phase)) > PHASE_TOLERANCE * cpu_count ||
	    fabs(serial_share(next) - serial_share(phase)) > 0.5)
		return false;
	phase->until_ns = next->until_ns;
	phase->elapsed_ns += next->elapsed_ns;
	phase->running_ns += next->running_ns;
	phase->ready_ns += next->ready_ns;
	phase->serial_ns += next->serial_ns;
	return true;
}

static void phases_print(const struct page *page, const struct concurrency *concurrency)
{
	const struct concurrency_bucket *buckets = (void *)concurrency->buckets->data;
	struct grid grid;

	grid_init(&grid);
	for (u32 i = 0; i < concurrency->buckets->len;) {
		struct concurrency_bucket phase = buckets[i++];

		while (i < concurrency->buckets->len &&
		       phase_extend(&phase, &buckets[i], concurrency->cpu_count))
			i++;
		if (concurrency->scan->summary.captures->len > 1)
			grid_cell(&grid, "Capture", COLUMN_NUMBER, INK_PLAIN,
				  figure_count(phase.capture + 1).text);
		grid_cell(&grid, "From", COLUMN_NUMBER, INK_PLAIN,
			  figure_moment(phase.from_ns).text);
		grid_cell(&grid, "For", COLUMN_NUMBER, INK_PLAIN,
			  figure_time(phase.elapsed_ns).text);
		grid_cell(&grid, "Serial", COLUMN_NUMBER, INK_PLAIN,
			  figure_share(serial_share(&phase)).text);
		mean_cell(&grid, "Ready", share_of(phase.ready_ns, phase.elapsed_ns));
		mean_cell(&grid, "Running", mean_running(&phase));
		bar_cell(&grid, page, mean_running(&phase) / concurrency->cpu_count);
	}
	section_print(page, "Threads over time", &grid, 0);
}

static void rows_print(const struct page *page, const struct concurrency *concurrency, u32 count)
{
	static const char *const titles[][2] = {
		[BY_FUNCTION] = { "Module", "Function" },
		[BY_LINE] = { "Module", "Line" },
		[BY_MODULE] = { NULL, "Module" },
		[BY_THREAD] = { "TID", "Thread" },
	};
	struct grid grid;

	grid_init(&grid);
	for (u32 i = 0; i < count; i++) {
		const struct concurrency_row *row = row_at(concurrency, i);
		g_autofree char *detail = row_detail(concurrency, row);
		enum ink ink = row->samples < FEW_SAMPLES ? INK_DIM : INK_PLAIN;

		grid_cell(&grid, "Idle CPUs", COLUMN_NUMBER, ink,
			  figure_time((u64)row->idle_ns).text);
		grid_cell(&grid, "Serial", COLUMN_NUMBER, ink, figure_time(row->serial_ns).text);
		grid_cell(&grid, "CPU time", COLUMN_NUMBER, ink, figure_time(row->time_ns).text);
		mean_cell(&grid, "Running", row_threads(row));
		if (detail)
			grid_cell(&grid, titles[concurrency->by][0], COLUMN_TEXT, INK_DIM, detail);
		grid_cell(&grid, titles[concurrency->by][1], COLUMN_TEXT, INK_PLAIN, row->name);
		grid_end_row(&grid);
	}
	section_print(page, "What ran while other CPUs had nothing to do", &grid,
		      concurrency->rows->len - count);
}

void concurrency_write_text(const struct page *page, const struct concurrency *concurrency,
			    const struct report_options *options)
{
	const struct concurrency_bucket *all = &concurrency->all;

	report_subject_print(page, concurrency->scan);
	if (!all->elapsed_ns) {
		fputs("\nNo thread was seen to run or wait.\n", page->out);
	} else {
		page_item(page, INK_BOLD, "Threads",
			  "on average %.2f running on %s, and %.2f more ready to run",
			  mean_running(all), figure_plural(concurrency->cpu_count, "CPU").text,
			  share_of(all->ready_ns, all->elapsed_ns));
		page_item(page, INK_BOLD, "Serial", "%s: for %s of %s, only one thread had work",
			  figure_share(serial_share(all)).text, figure_time(all->serial_ns).text,
			  figure_time(all->elapsed_ns).text);
		levels_print(page, concurrency);
		phases_print(page, concurrency);
		rows_print(page, concurrency, shown_count(concurrency, options));
	}
	switch_trust_print(page, &concurrency->trust);
}

static json_t *row_json(const struct concurrency *concurrency, const struct concurrency_row *row)
{
	g_autofree char *detail = row_detail(concurrency, row);
	json_t *object = json_object();

	json_set_text(object, "name", row->name);
	if (concurrency->by == BY_THREAD)
		json_set_count(object, "tid", detail ? g_ascii_strtoull(detail, NULL, 10) : 0);
	else if (concurrency->by != BY_MODULE)
		json_set_text(object, "module", detail);
	json_set_count(object, "samples", row->samples);
	json_set_count(object, "time_ns", row->time_ns);
	json_set_count(object, "serial_ns", row->serial_ns);
	json_set_count(object, "idle_cpu_ns", (u64)row->idle_ns);
	json_set_real(object, "running", row_threads(row));
	return object;
}

void concurrency_write_csv(const struct page *page, const struct concurrency *concurrency,
			   const struct report_options *options)
{
	json_auto_t *header = row_json(concurrency, &(struct concurrency_row){});
	u32 count = shown_count(concurrency, options);

	csv_print(page->out, header, true);
	for (u32 i = 0; i < count; i++) {
		json_auto_t *row = row_json(concurrency, row_at(concurrency, i));

		csv_print(page->out, row, false);
	}
}

static void bucket_set(json_t *object, const struct concurrency_bucket *bucket)
{
	json_set_count(object, "elapsed_ns", bucket->elapsed_ns);
	json_set_real(object, "running", mean_running(bucket));
	json_set_real(object, "ready", share_of(bucket->ready_ns, bucket->elapsed_ns));
	json_set_count(object, "serial_ns", bucket->serial_ns);
	json_set_real(object, "serial_share", serial_share(bucket));
}

static void courses_set(json_t *head, const struct concurrency *concurrency)
{
	json_t *array = json_set_array(head, "levels");

	array_for_each(const struct concurrency_level, level, concurrency->levels) {
		json_t *object = json_add_object(array);

		json_set_count(object, "threads", json_array_size(array) - 1);
		json_set_count(object, "running_ns", level->running_ns);
		json_set_count(object, "active_ns", level->active_ns);
	}
	array = json_set_array(head, "timeline");
	array_for_each(const struct concurrency_bucket, bucket, concurrency->buckets) {
		json_t *object = json_add_object(array);

		json_set_count(object, "capture", bucket->capture);
		json_set_count(object, "from_ns", bucket->from_ns);
		json_set_count(object, "until_ns", bucket->until_ns);
		bucket_set(object, bucket);
	}
}

void concurrency_write_json(const struct page *page, const struct concurrency *concurrency,
			    const struct report_options *options)
{
	const struct summary *summary = &concurrency->scan->summary;
	u32 count = shown_count(concurrency, options);
	json_auto_t *head = json_object();

	json_set_text(head, "view", "concurrency");
	json_set_text(head, "by", row_kind_names[concurrency->by]);
	summary_json_set(head, summary);
	switches_json_set(head, summary);
	json_set_count(head, "cpus", concurrency->cpu_count);
	bucket_set(head, &concurrency->all);
	courses_set(head, concurrency);
	trust_json_set(json_set_object(head, "trust"), &concurrency->trust, summary);
	json_rows_begin(page->out, head, "rows");
	for (u32 i = 0; i < count; i++) {
		json_auto_t *row = row_json(concurrency, row_at(concurrency, i));

		json_rows_add(page->out, row, i);
	}
	json_rows_end(page->out);
}
