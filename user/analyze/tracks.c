// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/tracks.h"

u64 tracks_capture_ns(const struct tracks *tracks, u32 capture)
{
	u64 unix_ns = summary_capture(&tracks->data->summary, capture)->setup.start_unix_ns;

	return unix_ns ? unix_ns - tracks->start_unix_ns : 0;
}

static void tracks_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct tracks *tracks = aggregator;
	struct dataset *data = tracks->data;
	u32 thread = thread_table_thread(&data->threads, resolved);
	u32 index = array_intern(tracks->all, &tracks->indexes, (u64)thread << 32 | resolved->event,
				 &(struct track){ thread, resolved->event, resolved->capture });
	struct track *track = &g_array_index(tracks->all, struct track, index);
	struct track_sample sample = {
		.time_ns = tracks_capture_ns(tracks, resolved->capture) +
			   capture_elapsed_ns(summary_capture(&data->summary, resolved->capture),
					      resolved->sample->time_ns),
		.weight = resolved->weight,
		.stack = stacks_add_like(&tracks->stacks, resolved->frames, resolved->depth,
					 resolved->likeness),
	};

	if (!track->samples)
		track->samples = g_array_new(FALSE, FALSE, sizeof(sample));
	tally_add(&track->tally, (struct tally){ 1, resolved->weight });
	g_array_append_val(track->samples, sample);
}

static int track_compare(const void *a_data, const void *b_data, void *threads)
{
	const struct track *a = a_data, *b = b_data;
	int by_idleness =
		thread_get(threads, a->thread)->is_idle - thread_get(threads, b->thread)->is_idle;

	return COMPARE(a->event, b->event) ?: by_idleness ?: tally_compare(b->tally, a->tally);
}

static void tracks_finish(void *aggregator)
{
	struct tracks *tracks = aggregator;

	array_for_each(struct track, track, tracks->all)
		array_sort_by(track->samples, struct track_sample, time_ns, least_first);
	g_array_sort_with_data(tracks->all, track_compare, &tracks->data->threads);
}

struct tracks *tracks_new(struct dataset *data)
{
	struct tracks *tracks = g_new(struct tracks, 1);

	*tracks = (struct tracks){
		{ NEED_SAMPLES, tracks_add, tracks_finish },
		.data = data,
		.all = g_array_new(FALSE, FALSE, sizeof(struct track)),
		.start_unix_ns = summary_start_unix_ns(&data->summary),
	};
	stacks_init(&tracks->stacks);
	return tracks;
}

void tracks_free(struct tracks *tracks)
{
	array_for_each(struct track, track, tracks->all)
		g_array_unref(track->samples);
	g_array_unref(tracks->all);
	table_deinit(&tracks->indexes);
	stacks_deinit(&tracks->stacks);
	g_free(tracks);
}
