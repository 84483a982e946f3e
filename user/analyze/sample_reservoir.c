// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analyze/sample_reservoir.h"

/* Each thinning drops about a fifth of the longest series, judged from this many entries. */
#define PROBE_COUNT 500
#define PROBES_DROPPED 100

static void journal_start(struct journal *journal, u32 series_count)
{
	*journal = (struct journal){
		.cells = g_array_new(FALSE, FALSE, sizeof(struct outline_cell)),
		.series = g_new0(struct series, series_count),
		.series_count = series_count,
		/* The same captures give the same page. */
		.luck = g_rand_new_with_seed(1),
		.open_waits = g_array_new(FALSE, TRUE, sizeof(struct journal_entry)),
	};
	stacks_init(&journal->stacks);
	for (u32 i = 0; i < series_count; i++)
		journal->series[i].entries =
			g_array_new(FALSE, FALSE, sizeof(struct journal_entry));
}

void journal_deinit(struct journal *journal)
{
	for (u32 i = 0; i < journal->series_count; i++)
		g_array_unref(journal->series[i].entries);
	g_free(journal->series);
	g_array_unref(journal->cells);
	stacks_deinit(&journal->stacks);
	table_deinit(&journal->cell_numbers);
	g_array_unref(journal->open_waits);
	g_rand_free(journal->luck);
}

static int priority_compare(const void *a, const void *b)
{
	return COMPARE(*(const float *)a, *(const float *)b);
}

static void series_thin(struct series *series)
{
	struct journal_entry *entries = (void *)series->entries->data;
	float probes[PROBE_COUNT];
	u32 count = 0;

	for (u64 i = 0; i < PROBE_COUNT; i++)
		probes[i] = entries[i * series->entries->len / PROBE_COUNT].priority;
	qsort(probes, PROBE_COUNT, sizeof(*probes), priority_compare);
	series->threshold = probes[PROBES_DROPPED];
	array_for_each(struct journal_entry, entry, series->entries)
		if (entry->priority > series->threshold)
			entries[count++] = *entry;
	g_array_set_size(series->entries, count);
}

static void journal_thin(struct journal *journal)
{
	struct series *longest = journal->series;

	for (u32 i = 1; i < journal->series_count; i++)
		if (journal->series[i].entries->len > longest->entries->len)
			longest = &journal->series[i];
	journal->entry_count -= longest->entries->len;
	series_thin(longest);
	journal->entry_count += longest->entries->len;
}

static void cell_add(struct journal *journal, u32 series, const struct journal_entry *entry)
{
	struct outline_cell cell = { series, entry->stack };
	u64 key = (u64)series << 32 | entry->stack;
	u64 number = table_get(&journal->cell_numbers, key);

	if (!number) {
		number = g_array_append_val(journal->cells, cell)->len;
		table_put(&journal->cell_numbers, key, number);
	}
	tally_add(&g_array_index(journal->cells, struct outline_cell, number - 1).tally,
		  (struct tally){ 1, entry->weight });
}

static void entry_add(struct journal *journal, u32 series, struct journal_entry entry)
{
	double draw = (g_rand_int(journal->luck) + 1.0) / (UINT32_MAX + 1.0);

	entry.priority = (float)((double)MAX(entry.weight, 1) / draw);
	cell_add(journal, series, &entry);
	if (entry.priority <= journal->series[series].threshold)
		return;
	g_array_append_val(journal->series[series].entries, entry);
	if (++journal->entry_count > JOURNAL_MAX_ENTRIES)
		journal_thin(journal);
}

static void wait_close(struct journal *journal, struct journal_entry *wait)
{
	if (wait->weight)
		entry_add(journal, journal->series_count - 1, *wait);
	wait->weight = 0;
}

static void wait_add(struct journal *journal, struct journal_entry piece, bool continues)
{
	struct journal_entry *open;

	if (piece.thread >= journal->open_waits->len)
		g_array_set_size(journal->open_waits, piece.thread + 1);
	open = &g_array_index(journal->open_waits, struct journal_entry, piece.thread);
	if (open->weight && open->time_ns + open->weight == piece.time_ns &&
	    open->stack == piece.stack && open->waker == piece.waker && open->task == piece.task) {
		open->weight += piece.weight;
	} else {
		wait_close(journal, open);
		*open = piece;
	}
	if (!continues)
		wait_close(journal, open);
}

static u32 task_age_us(const struct hit *hit, u64 start_ns)
{
	u64 time_ns = MAX(hit->sample->time_ns, start_ns);
	u64 since_ns = CLAMP(hit->scene.task_since_ns, start_ns, time_ns);
	u64 age_us = (time_ns - start_ns) / NS_PER_US - (since_ns - start_ns) / NS_PER_US;

	return hit->scene.task || hit->scene.frame ? (u32)MIN(age_us + 1, UINT32_MAX) : 0;
}

static void hit_add(struct journal *journal, struct scan *scan, const struct hit *hit)
{
	u64 start_ns = summary_capture(&scan->summary, hit->capture)->chronicle.start_ns;
	struct journal_entry entry = {
		.time_ns = hit->sample->time_ns - MIN(hit->sample->time_ns, start_ns),
		.weight = hit->weight,
		.thread = cast_thread(&scan->cast, hit->sample, &hit->scene),
		.task = cast_task(&scan->cast, &hit->scene),
		.task_age_us = task_age_us(hit, start_ns),
		.waker = hit->stint ? hit->waker : 0,
		.stack = stacks_add(&journal->stacks, hit->frames, hit->depth),
		.cpu = (u16)hit->sample->cpu,
		.kind = hit->stint ? hit->wait_kind : WAIT_NONE,
	};

	if (hit->stint && !scan->options.wall)
		wait_add(journal, entry, hit->stint->flags & STINT_CONTINUES);
	else
		entry_add(journal, hit->event, entry);
}

static int entry_compare(const void *a, const void *b)
{
	return COMPARE(((const struct journal_entry *)a)->time_ns,
		       ((const struct journal_entry *)b)->time_ns);
}

void journal_init(struct journal *journal, struct scan *scan)
{
	bool has_waits = false;

	pointers_for_each(struct capture_summary, capture, scan->summary.captures)
		has_waits |= capture->switches.cpu_count && !scan->options.wall;
	journal_start(journal, scan->summary.events->len + has_waits);
	if (has_waits)
		scan->options.content = CONTENT_BOTH;
	for (const struct hit *hit; (hit = scan_next(scan));)
		if (!hit->stint || hit->wait_kind != WAIT_NONE)
			hit_add(journal, scan, hit);
	array_for_each(struct journal_entry, wait, journal->open_waits)
		wait_close(journal, wait);
	for (u32 i = 0; i < journal->series_count; i++)
		g_array_sort(journal->series[i].entries, entry_compare);
}
