// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/dataset.h"
#include "base/error.h"

static bool captures_add(struct dataset *data, GError **error)
{
	for (const char *const *path = data->options.paths; *path; path++) {
		g_autoptr(CaptureReader) reader = resolver_open(data->resolver, *path, error);

		if (!reader || !summary_add(&data->summary, *path, reader, error))
			return false;
		/* Captures may outnumber descriptors, so only the first stays open. */
		if (!data->first_reader)
			data->first_reader = g_steal_pointer(&reader);
	}
	return true;
}

static bool wall_event_add(struct dataset *data, GError **error)
{
	struct event_summary wall = {
		.name = "wall-time",
		.record = { .name = "wall-time", .flags = EVENT_IS_TIME },
	};

	if (!summary_check_switches(&data->summary, error))
		return false;
	if (data->summary.events->len == SUMMARY_MAX_EVENTS)
		return fail(error, "too many events for --wall; read fewer captures at once");
	data->event = (int)g_array_append_val(data->summary.events, wall)->len - 1;
	return true;
}

static u32 running_event_choose(const struct dataset *data)
{
	if (data->event != ALL_EVENTS)
		return (u32)data->event;
	for (u32 i = 0; i < data->summary.events->len; i++)
		if (event_is_time(summary_event(&data->summary, i)))
			return i;
	return 0;
}

struct dataset *dataset_open(const struct dataset_options *options, GError **error)
{
	struct resolver *resolver = resolver_new(&options->resolver, error);
	g_autoptr(Dataset) data = NULL;

	if (!resolver)
		return NULL;
	data = g_new(struct dataset, 1);
	*data = (struct dataset){ *options, ALL_EVENTS, .resolver = resolver };
	summary_init(&data->summary);
	thread_table_init(&data->threads, options->filter);
	frames_init(&data->frames, resolver, &options->filter->modules, options->grain,
		    options->inlines);
	if (!captures_add(data, error))
		return NULL;
	if (options->event) {
		data->event = summary_find_event(&data->summary, options->event, error);
		if (data->event < 0)
			return NULL;
	}
	data->running_event = running_event_choose(data);
	if (options->wall && !wall_event_add(data, error))
		return NULL;
	data->stats = g_new0(struct event_stats, MAX(data->summary.events->len, 1));
	return g_steal_pointer(&data);
}

void dataset_free(struct dataset *data)
{
	for (u32 i = 0; data->stats && i < data->summary.events->len; i++) {
		table_deinit(&data->stats[i].unnamed_locations);
		g_clear_pointer(&data->stats[i].gaps, g_array_unref);
		table_deinit(&data->stats[i].cut_locations);
	}
	g_free(data->stats);
	g_clear_pointer(&data->first_reader, capture_close);
	frames_deinit(&data->frames);
	thread_table_deinit(&data->threads);
	summary_deinit(&data->summary);
	resolver_free(data->resolver);
	g_free(data);
}

static u64 time_after(u64 start_ns, u64 elapsed_ns)
{
	return start_ns + MIN(elapsed_ns, UINT64_MAX - start_ns);
}

struct capture_reader *dataset_read(struct dataset *data, u32 capture, GError **error)
{
	const struct capture_summary *known = summary_capture(&data->summary, capture);
	const struct filter *filter = data->options.filter;
	g_autoptr(CaptureReader) reader = capture ? NULL : g_steal_pointer(&data->first_reader);

	reader = reader ?: resolver_open(data->resolver, known->path, error);
	if (!reader)
		return NULL;
	if (capture_facts(reader)->setup.start_ns != known->setup.start_ns) {
		fail(error, "%s was replaced while it was being read; try again", known->path);
		return NULL;
	}
	if (filter_has_time(filter))
		capture_select_time(reader,
				    time_after(known->capture_events.start_ns, filter->from_ns),
				    time_after(known->capture_events.start_ns, filter->until_ns));
	return g_steal_pointer(&reader);
}

u32 dataset_main_event(const struct dataset *data)
{
	if (data->event != ALL_EVENTS)
		return (u32)data->event;
	for (u32 i = 0; i < data->summary.events->len; i++)
		if (data->stats[i].all.samples)
			return i;
	return 0;
}

struct event_range dataset_events(const struct dataset *data)
{
	if (data->event == ALL_EVENTS)
		return (struct event_range){ 0, data->summary.events->len };
	return (struct event_range){ (u32)data->event, 1 };
}
