// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analyze/sample_reservoir.h"

/* Each thinning drops about a fifth of the longest series, judged from this many entries. */
#define PROBE_COUNT 500
#define PROBES_DROPPED 100

static void reservoir_start(struct sample_reservoir *reservoir, u32 series_count)
{
	*reservoir = (struct sample_reservoir){
		.cells = g_array_new(FALSE, FALSE, sizeof(struct pruned_cell)),
		.series = g_new0(struct series, series_count),
		.series_count = series_count,
		/* The same captures give the same page. */
		.luck = g_rand_new_with_seed(1),
		.open_waits = g_array_new(FALSE, TRUE, sizeof(struct reservoir_entry)),
	};
	stacks_init(&reservoir->stacks);
	for (u32 i = 0; i < series_count; i++)
		reservoir->series[i].entries =
			g_array_new(FALSE, FALSE, sizeof(struct reservoir_entry));
}

void sample_reservoir_deinit(struct sample_reservoir *reservoir)
{
	for (u32 i = 0; i < reservoir->series_count; i++)
		g_array_unref(reservoir->series[i].entries);
	g_free(reservoir->series);
	g_array_unref(reservoir->cells);
	stacks_deinit(&reservoir->stacks);
	table_deinit(&reservoir->cell_numbers);
	g_array_unref(reservoir->open_waits);
	g_rand_free(reservoir->luck);
}

static int priority_compare(const void *a, const void *b)
{
	return COMPARE(*(const float *)a, *(const float *)b);
}

static void series_thin(struct series *series)
{
	struct reservoir_entry *entries = (void *)series->entries->data;
	float probes[PROBE_COUNT];
	u32 count = 0;

	for (u64 i = 0; i < PROBE_COUNT; i++)
		probes[i] = entries[i * series->entries->len / PROBE_COUNT].priority;
	qsort(probes, PROBE_COUNT, sizeof(*probes), priority_compare);
	series->threshold = probes[PROBES_DROPPED];
	array_for_each(struct reservoir_entry, entry, series->entries)
		if (entry->priority > series->threshold)
			entries[count++] = *entry;
	g_array_set_size(series->entries, count);
}

static void reservoir_thin(struct sample_reservoir *reservoir)
{
	struct series *longest = reservoir->series;

	for (u32 i = 1; i < reservoir->series_count; i++)
		if (reservoir->series[i].entries->len > longest->entries->len)
			longest = &reservoir->series[i];
	reservoir->entry_count -= longest->entries->len;
	series_thin(longest);
	reservoir->entry_count += longest->entries->len;
}

static void cell_add(struct sample_reservoir *reservoir, u32 series,
		     const struct reservoir_entry *entry)
{
	struct pruned_cell cell = { series, entry->stack };
	u64 key = (u64)series << 32 | entry->stack;
	u64 number = table_get(&reservoir->cell_numbers, key);

	if (!number) {
		number = g_array_append_val(reservoir->cells, cell)->len;
		table_put(&reservoir->cell_numbers, key, number);
	}
	tally_add(&g_array_index(reservoir->cells, struct pruned_cell, number - 1).tally,
		  (struct tally){ 1, entry->weight });
}

static void entry_add(struct sample_reservoir *reservoir, u32 series, struct reservoir_entry entry)
{
	double draw = (g_rand_int(reservoir->luck) + 1.0) / (UINT32_MAX + 1.0);

	entry.priority = (float)((double)MAX(entry.weight, 1) / draw);
	cell_add(reservoir, series, &entry);
	if (entry.priority <= reservoir->series[series].threshold)
		return;
	g_array_append_val(reservoir->series[series].entries, entry);
	if (++reservoir->entry_count > RESERVOIR_MAX_ENTRIES)
		reservoir_thin(reservoir);
}

static void wait_close(struct sample_reservoir *reservoir, struct reservoir_entry *wait)
{
	if (wait->weight)
		entry_add(reservoir, reservoir->series_count - 1, *wait);
	wait->weight = 0;
}

static void wait_add(struct sample_reservoir *reservoir, struct reservoir_entry piece,
		     bool continues)
{
	struct reservoir_entry *open;

	if (piece.thread >= reservoir->open_waits->len)
		g_array_set_size(reservoir->open_waits, piece.thread + 1);
	open = &g_array_index(reservoir->open_waits, struct reservoir_entry, piece.thread);
	if (open->weight && open->time_ns + open->weight == piece.time_ns &&
	    open->stack == piece.stack && open->waker == piece.waker && open->task == piece.task) {
		open->weight += piece.weight;
	} else {
		wait_close(reservoir, open);
		*open = piece;
	}
	if (!continues)
		wait_close(reservoir, open);
}

static u32 task_age_us(const struct resolved_sample *resolved, u64 start_ns)
{
	u64 time_ns = MAX(resolved->sample->time_ns, start_ns);
	u64 since_ns = CLAMP(resolved->context.task_since_ns, start_ns, time_ns);
	u64 age_us = (time_ns - start_ns) / NS_PER_US - (since_ns - start_ns) / NS_PER_US;

	return resolved->context.task || resolved->context.frame ?
		       (u32)MIN(age_us + 1, UINT32_MAX) :
		       0;
}

static void hit_add(struct sample_reservoir *reservoir, struct scan *scan,
		    const struct resolved_sample *resolved)
{
	u64 start_ns = summary_capture(&scan->summary, resolved->capture)->capture_events.start_ns;
	struct reservoir_entry entry = {
		.time_ns = resolved->sample->time_ns - MIN(resolved->sample->time_ns, start_ns),
		.weight = resolved->weight,
		.thread = thread_table_thread(&scan->threads, resolved->sample, &resolved->context),
		.task = thread_table_task(&scan->threads, &resolved->context),
		.task_age_us = task_age_us(resolved, start_ns),
		.waker = resolved->interval ? resolved->waker : 0,
		.stack = stacks_add(&reservoir->stacks, resolved->frames, resolved->depth),
		.cpu = (u16)resolved->sample->cpu,
		.kind = resolved->interval ? resolved->wait_kind : WAIT_NONE,
	};

	if (resolved->interval && !scan->options.wall)
		wait_add(reservoir, entry, resolved->interval->flags & INTERVAL_CONTINUES);
	else
		entry_add(reservoir, resolved->event, entry);
}

static int entry_compare(const void *a, const void *b)
{
	return COMPARE(((const struct reservoir_entry *)a)->time_ns,
		       ((const struct reservoir_entry *)b)->time_ns);
}

void sample_reservoir_init(struct sample_reservoir *reservoir, struct scan *scan)
{
	bool has_waits = false;

	pointers_for_each(struct capture_summary, capture, scan->summary.captures)
		has_waits |= capture->switches.cpu_count && !scan->options.wall;
	reservoir_start(reservoir, scan->summary.events->len + has_waits);
	if (has_waits)
		scan->options.content = CONTENT_BOTH;
	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));)
		if (!resolved->interval || resolved->wait_kind != WAIT_NONE)
			hit_add(reservoir, scan, resolved);
	array_for_each(struct reservoir_entry, wait, reservoir->open_waits)
		wait_close(reservoir, wait);
	for (u32 i = 0; i < reservoir->series_count; i++)
		g_array_sort(reservoir->series[i].entries, entry_compare);
}
