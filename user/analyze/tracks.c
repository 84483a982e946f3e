// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/tracks.h"
#include "analyze/waits/workload.h"

u64 tracks_capture_ns(const struct tracks *tracks, u32 capture)
{
	u64 unix_ns = summary_capture(&tracks->scan->summary, capture)->setup.start_unix_ns;

	return unix_ns ? unix_ns - tracks->start_unix_ns : 0;
}

static void hit_add(struct tracks *tracks, struct table *numbers,
		    const struct resolved_sample *resolved)
{
	struct scan *scan = tracks->scan;
	u64 start_ns = summary_capture(&scan->summary, resolved->capture)->capture_events.start_ns;
	u32 thread = thread_table_thread(&scan->threads, resolved->sample, &resolved->context);
	u64 key = (u64)thread << 32 | resolved->event;
	struct track_sample sample = {
		.time_ns = tracks_capture_ns(tracks, resolved->capture) +
			   resolved->sample->time_ns - MIN(resolved->sample->time_ns, start_ns),
		.weight = resolved->weight,
		.stack = stacks_add(&tracks->stacks, resolved->frames, resolved->depth),
	};
	struct track *track;

	if (!table_get(numbers, key)) {
		struct track added = { thread, resolved->event, resolved->capture,
				       .samples = g_array_new(FALSE, FALSE, sizeof(sample)) };

		table_put(numbers, key, g_array_append_val(tracks->all, added)->len);
	}
	track = &g_array_index(tracks->all, struct track, table_get(numbers, key) - 1);
	tally_add(&track->tally, (struct tally){ 1, resolved->weight });
	g_array_append_val(track->samples, sample);
}

static int sample_compare(const void *a, const void *b)
{
	return COMPARE(((const struct track_sample *)a)->time_ns,
		       ((const struct track_sample *)b)->time_ns);
}

static int track_compare(const void *a_data, const void *b_data, void *scan)
{
	const struct track *a = a_data, *b = b_data;

	return COMPARE(a->event, b->event)							 ?:
		       COMPARE(thread_is_idle(scan, a->thread), thread_is_idle(scan, b->thread)) ?:
		       tally_compare(b->tally, a->tally);
}

void tracks_init(struct tracks *tracks, struct scan *scan)
{
	struct table numbers = {};

	*tracks = (struct tracks){
		.scan = scan,
		.all = g_array_new(FALSE, FALSE, sizeof(struct track)),
		.start_unix_ns = summary_start_unix_ns(&scan->summary),
	};
	stacks_init(&tracks->stacks);
	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));)
		hit_add(tracks, &numbers, resolved);
	table_deinit(&numbers);
	array_for_each(struct track, track, tracks->all)
		g_array_sort(track->samples, sample_compare);
	g_array_sort_with_data(tracks->all, track_compare, scan);
}

void tracks_deinit(struct tracks *tracks)
{
	array_for_each(struct track, track, tracks->all)
		g_array_unref(track->samples);
	g_array_unref(tracks->all);
	stacks_deinit(&tracks->stacks);
}
