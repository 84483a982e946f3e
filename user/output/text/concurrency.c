// SPDX-License-Identifier: GPL-2.0-only
/* The concurrency view of `blip report` as text, and its part on OpenMP alone. */
#include <math.h>
#include <string.h>

#include "analyze/waits/concurrency.h"
#include "output/text/grid.h"
#include "output/text/human.h"
#include "output/text/summary.h"
#include "output/writers.h"

#define BAR_WIDTH 32
#define MAX_LEVEL_ROWS 17
/* Neighbouring spans whose threads differ by less than this fraction of the CPUs share a line. */
#define PHASE_TOLERANCE 0.08

static void mean_cell(struct grid *grid, const char *title, double mean)
{
	grid_number(grid, title, STYLE_PLAIN, human_printf("%.2f", mean).text);
}

static void bar_cell(struct grid *grid, const struct printer *out, double share)
{
	g_autoptr(GString) bar = g_string_new(NULL);

	for (long i = lround(MIN(share, 1) * BAR_WIDTH); i > 0; i--)
		g_string_append(bar, out->has_unicode ? "█" : "#");
	grid_text(grid, "", STYLE_CYAN, bar->str);
	grid_end_row(grid);
}

static void levels_print(const struct printer *out, const struct concurrency *concurrency)
{
	const struct concurrency_level *levels = (void *)concurrency->levels->data;
	u32 count = concurrency->levels->len, step;
	struct grid grid = {};

	while (count > 1 && !levels[count - 1].running_ns)
		count--;
	step = MAX((count + MAX_LEVEL_ROWS - 4) / (MAX_LEVEL_ROWS - 2), 1);
	for (u32 first = 0, last; first < count; first = last + 1) {
		u64 time_ns = 0;

		last = MIN(first < 2 ? first : first + step - 1, count - 1);
		for (u32 i = first; i <= last; i++)
			time_ns += levels[i].running_ns;
		grid_number(&grid, "Running", STYLE_PLAIN,
			    first < last ? human_printf("%u-%u", first, last).text :
					   human_printf("%u", first).text);
		grid_number(&grid, "Time", STYLE_PLAIN, human_time(time_ns).text);
		grid_number(&grid, "Share", STYLE_PLAIN,
			    human_share(share_of(time_ns, concurrency->all.elapsed_ns)).text);
		bar_cell(&grid, out, share_of(time_ns, concurrency->all.elapsed_ns));
	}
	grid_print_section(&grid, out, "Time by the number of running threads", 0);
}

static bool phase_extend(struct concurrency_bucket *phase, const struct concurrency_bucket *next,
			 u32 cpu_count)
{
	if (next->capture != phase->capture || next->from_ns != phase->until_ns ||
	    fabs(bucket_mean_running(next) - bucket_mean_running(phase)) >
		    PHASE_TOLERANCE * cpu_count ||
	    fabs(bucket_serial_share(next) - bucket_serial_share(phase)) > 0.5)
		return false;
	phase->until_ns = next->until_ns;
	phase->elapsed_ns += next->elapsed_ns;
	phase->running_ns += next->running_ns;
	phase->ready_ns += next->ready_ns;
	phase->spinning_ns += next->spinning_ns;
	phase->serial_ns += next->serial_ns;
	return true;
}

static void phases_print(const struct printer *out, const struct concurrency *concurrency)
{
	const struct concurrency_bucket *buckets = (void *)concurrency->buckets->data;
	struct grid grid = {};

	for (u32 i = 0; i < concurrency->buckets->len;) {
		struct concurrency_bucket phase = buckets[i++];

		while (i < concurrency->buckets->len &&
		       phase_extend(&phase, &buckets[i], concurrency->cpu_count))
			i++;
		if (concurrency->data->summary.captures->len > 1)
			grid_number(&grid, "Capture", STYLE_PLAIN,
				    human_count(phase.capture + 1).text);
		grid_number(&grid, "From", STYLE_PLAIN, human_moment(phase.from_ns).text);
		grid_number(&grid, "For", STYLE_PLAIN, human_time(phase.elapsed_ns).text);
		grid_number(&grid, "Serial", STYLE_PLAIN,
			    human_share(bucket_serial_share(&phase)).text);
		if (concurrency->all.spinning_ns)
			mean_cell(&grid, "Spinning", share_of(phase.spinning_ns, phase.elapsed_ns));
		mean_cell(&grid, "Ready", share_of(phase.ready_ns, phase.elapsed_ns));
		mean_cell(&grid, "Running", bucket_mean_running(&phase));
		bar_cell(&grid, out, bucket_mean_running(&phase) / concurrency->cpu_count);
	}
	grid_print_section(&grid, out, "Threads over time", 0);
}

static void name_cells(struct grid *grid, const struct concurrency *concurrency,
		       const struct concurrency_row *row)
{
	const struct dataset *data = concurrency->data;

	if (concurrency->by == BY_THREAD)
		grid_text(grid, "TID", STYLE_DIM,
			  human_printf("%u", thread_get(&data->threads, row->key)->tid).text);
	else if (concurrency->by != BY_MODULE)
		grid_text(grid, "Module", STYLE_DIM,
			  module_get(&data->frames, frame_get(&data->frames, row->key)->module)
				  ->name);
	grid_text(grid, groupings[concurrency->by].title, STYLE_PLAIN, row->name);
}

static void rows_print(const struct printer *out, const struct concurrency *concurrency, u32 count)
{
	const struct concurrency_row *rows = (void *)concurrency->rows->data;
	struct grid grid = {};

	for (u32 i = 0; i < count; i++) {
		enum style style = rows[i].samples < FEW_SAMPLES ? STYLE_DIM : STYLE_PLAIN;

		grid_number(&grid, "Idle CPUs", style, human_time((u64)rows[i].idle_ns).text);
		grid_number(&grid, "Serial", style, human_time(rows[i].serial_ns).text);
		grid_number(&grid, "CPU time", style, human_time(rows[i].time_ns).text);
		mean_cell(&grid, "Running", row_mean_running(&rows[i]));
		name_cells(&grid, concurrency, &rows[i]);
		grid_end_row(&grid);
	}
	grid_print_section(&grid, out, "What ran while other CPUs had nothing to do",
			   concurrency->rows->len - count);
}

static void time_cell(struct grid *grid, const char *title, double time_ns)
{
	grid_number(grid, title, STYLE_PLAIN, time_ns < 1 ? "-" : human_time(ns_of(time_ns)).text);
}

static void region_cells(struct grid *grid, const struct parallel_region *region)
{
	const char *slash = region->name.file ? strrchr(region->name.file, '/') : NULL;
	g_autofree char *line =
		region->name.file && region->name.line ?
			g_strdup_printf("%s:%u", slash ? slash + 1 : region->name.file,
					region->name.line) :
			NULL;
	const double *times = region->times;

	time_cell(grid, "Gain", region->gain_ns);
	grid_number(grid, "Imbalance", share_style(region->imbalance),
		    human_printf("%s%s", region->is_starved ? "~" : "",
				 human_share(region->imbalance).text)
			    .text);
	time_cell(grid, "Elapsed", times[TIME_ELAPSED]);
	grid_number(grid, "Threads", STYLE_PLAIN, human_printf("%.1f", region->threads).text);
	time_cell(grid, "Work", times[TIME_WORK]);
	time_cell(grid, "Spin", times[TIME_SPIN]);
	time_cell(grid, "Sleep", times[TIME_SLEEP]);
	time_cell(grid, "Locks", times[TIME_LOCK_SPIN] + times[TIME_LOCK_SLEEP]);
	time_cell(grid, "Overhead", times[TIME_OVERHEAD]);
	grid_text(grid, "Region", STYLE_PLAIN, region->name.function);
	grid_text(grid, "Where", STYLE_DIM,
		  line				?:
			  region->name.outlined ?:
			  region->name.module	?:
						  "");
	grid_end_row(grid);
}

static void regions_print(const struct printer *out, const struct parallel_regions *regions,
			  const struct report_options *options)
{
	u32 count = parallel_regions_shown(regions, options);
	struct grid grid = {};

	for (u32 i = 0; i < count; i++)
		region_cells(&grid, &g_array_index(regions->rows, struct parallel_region, i));
	if (count)
		grid_print_section(&grid, out, "Parallel regions, by what an even load would gain",
				   regions->rows->len - count);
}

static void spinning_print(const struct printer *out, const struct parallel_regions *regions)
{
	double spin_ns = parallel_regions_spin_ns(regions);

	if (spin_ns > 0)
		print_item(
			out, STYLE_BOLD, "Spinning",
			"%s of the CPU time of OpenMP's threads: %s at barriers, %s for locks, %s between regions",
			human_share(spin_ns / regions->cpu_ns).text,
			human_time(ns_of(regions->barrier_spin_ns)).text,
			human_time(ns_of(regions->lock_spin_ns)).text,
			human_time(ns_of(regions->idle_spin_ns)).text);
}

void openmp_write_text(const struct printer *out, const struct concurrency *concurrency,
		       const struct report_options *options)
{
	recording_print(out, concurrency->data);
	spinning_print(out, &concurrency->regions);
	regions_print(out, &concurrency->regions, options);
	if (!concurrency->regions.rows->len)
		fputs("\nNo thread was seen in a parallel region of OpenMP.\n", out->file);
	switch_trust_print(out, &concurrency->trust);
}

void concurrency_write_text(const struct printer *out, const struct concurrency *concurrency,
			    const struct report_options *options)
{
	const struct concurrency_bucket *all = &concurrency->all;

	recording_print(out, concurrency->data);
	if (!all->elapsed_ns) {
		fputs("\nNo thread was seen to run or wait.\n", out->file);
	} else {
		print_item(out, STYLE_BOLD, "Threads",
			   "on average %.2f running on %s, and %.2f more ready to run",
			   bucket_mean_running(all),
			   human_plural(concurrency->cpu_count, "CPU").text,
			   share_of(all->ready_ns, all->elapsed_ns));
		print_item(out, STYLE_BOLD, "Serial", "%s: for %s of %s, only one thread had work",
			   human_share(bucket_serial_share(all)).text,
			   human_time(all->serial_ns).text, human_time(all->elapsed_ns).text);
		spinning_print(out, &concurrency->regions);
		levels_print(out, concurrency);
		phases_print(out, concurrency);
		regions_print(out, &concurrency->regions, options);
		rows_print(out, concurrency, concurrency_shown_rows(concurrency, options));
	}
	switch_trust_print(out, &concurrency->trust);
}
