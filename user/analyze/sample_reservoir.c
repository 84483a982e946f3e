// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analyze/sample_reservoir.h"

/* Each thinning drops about a fifth of the longest series, judged from this many entries. */
#define PROBE_COUNT 500
#define PROBES_DROPPED 100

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

static void entry_add(struct sample_reservoir *reservoir, u32 labels, struct reservoir_entry entry)
{
	struct profile *profile = reservoir->profile;
	struct series *series =
		&reservoir->series[label_value(&profile->labels, labels, LABEL_EVENT)];
	double draw = (g_rand_int(reservoir->random) + 1.0) / (UINT32_MAX + 1.0);

	entry.priority = (float)((double)MAX(entry.weight, 1) / draw);
	profile_count(profile, (struct cell_key){ labels, entry.stack }, entry.weight);
	if (entry.priority <= series->threshold)
		return;
	g_array_append_val(series->entries, entry);
	if (++reservoir->entry_count > RESERVOIR_MAX_ENTRIES)
		reservoir_thin(reservoir);
}

static void wait_close(struct sample_reservoir *reservoir, struct reservoir_entry *wait)
{
	if (wait->weight)
		entry_add(reservoir, reservoir->wait_labels, *wait);
	wait->weight = 0;
}

static void wait_add(struct sample_reservoir *reservoir, struct reservoir_entry piece,
		     bool continues)
{
	struct reservoir_entry *open =
		array_reach(reservoir->open_waits, struct reservoir_entry, piece.thread);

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

static void reservoir_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct sample_reservoir *reservoir = aggregator;
	struct dataset *data = reservoir->profile->data;
	const struct capture_summary *capture = summary_capture(&data->summary, resolved->capture);
	struct reservoir_entry entry;
	struct cell_key key;

	if (resolved->interval && resolved->wait.kind == WAIT_NONE)
		return;
	key = profile_key(reservoir->profile, resolved);
	entry = (struct reservoir_entry){
		.time_ns = capture_elapsed_ns(capture, resolved->sample->time_ns),
		.weight = resolved->weight,
		.stack = key.stack,
		.thread = thread_table_thread(&data->threads, resolved),
		.task = thread_table_task(&data->threads, resolved),
		.task_age_us = task_age_us(resolved, capture->capture_events.start_ns),
		.waker = resolved->wait.waker,
		.cpu = (u16)resolved->sample->cpu,
		.kind = resolved->wait.kind,
	};
	if (resolved->needs & NEED_SAMPLES) {
		entry_add(reservoir, key.labels, entry);
	} else {
		reservoir->wait_labels = key.labels;
		wait_add(reservoir, entry, resolved->interval->flags & INTERVAL_CONTINUES);
	}
}

static void reservoir_finish(void *aggregator)
{
	struct sample_reservoir *reservoir = aggregator;

	array_for_each(struct reservoir_entry, wait, reservoir->open_waits)
		wait_close(reservoir, wait);
	profile_finish(reservoir->profile);
	for (u32 i = 0; i < reservoir->series_count; i++)
		array_sort_by(reservoir->series[i].entries, struct reservoir_entry, time_ns,
			      least_first);
}

struct sample_reservoir *sample_reservoir_new(struct dataset *data)
{
	struct sample_reservoir *reservoir = g_new(struct sample_reservoir, 1);
	bool has_waits = false;

	pointers_for_each(struct capture_summary, capture, data->summary.captures)
		has_waits |= capture->switches.cpu_count && !data->options.wall;
	*reservoir = (struct sample_reservoir){
		{ NEED_SAMPLES | (has_waits ? NEED_WAITS : 0), reservoir_add, reservoir_finish },
		.profile = profile_new(data, 0, STACKS_OF_FRAMES),
		.series_count = data->summary.events->len + has_waits,
		/* A fixed seed, so that the same captures give the same page. */
		.random = g_rand_new_with_seed(1),
		.open_waits = g_array_new(FALSE, TRUE, sizeof(struct reservoir_entry)),
	};
	reservoir->series = g_new0(struct series, reservoir->series_count);
	for (u32 i = 0; i < reservoir->series_count; i++)
		reservoir->series[i].entries =
			g_array_new(FALSE, FALSE, sizeof(struct reservoir_entry));
	return reservoir;
}

void sample_reservoir_free(struct sample_reservoir *reservoir)
{
	for (u32 i = 0; i < reservoir->series_count; i++)
		g_array_unref(reservoir->series[i].entries);
	g_free(reservoir->series);
	profile_free(reservoir->profile);
	g_array_unref(reservoir->open_waits);
	g_rand_free(reservoir->random);
	g_free(reservoir);
}
