// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/iterator/frame_list.h"
#include "analyze/iterator/sample_iterator.h"
#include "analyze/waits/idle_threads.h"
#include "analyze/waits/wait_resolver.h"
#include "base/error.h"

#define PROGRESS_STRIDE 1024
#define SCALE_SHIFT 24
#define NO_EVENT SUMMARY_MAX_EVENTS
/* The names of kernel functions reach the file within this long after their samples. */
#define KERNEL_NAMES_LAG_NS (2 * NS_PER_S)

struct sample_iterator {
	struct dataset *data;
	u32 needs;
	int event; /* the only event whose samples are needed, or ALL_EVENTS */
	bool has_filter;
	struct wait_resolver waits;
	struct workload *workload;

	struct capture_reader *reader;
	struct capture_summary *capture; /* the capture being read; NULL between captures */
	u32 next_capture;
	struct table scales; /* fixed-point factors for multiplexing, by event << 32 | CPU */
	struct frame_list frames;
	struct resolved_sample resolved;
	u64 samples_read;
	GError *error;
};

static int event_needed(const struct dataset *data, u32 needs)
{
	if (needs & NEED_SAMPLES && !data->options.wall)
		return data->event;
	return needs & (NEED_SAMPLES | NEED_RUNNING_SAMPLES) ? (int)data->running_event : NO_EVENT;
}

struct sample_iterator *sample_iterator_new(struct dataset *data, u32 needs)
{
	struct sample_iterator *iterator = g_new(struct sample_iterator, 1);

	*iterator = (struct sample_iterator){
		.data = data,
		.needs = data->options.wall ? needs | NEED_WAITS : needs,
		.event = event_needed(data, needs),
		.has_filter = filter_is_set(data->options.filter),
		.waits = { data, .wakers = { data, &iterator->error } },
		.workload = workload_new(&data->threads),
	};
	return iterator;
}

bool sample_iterator_close(struct sample_iterator *iterator, GError **error)
{
	g_autoptr(GError) failure = iterator->error;

	workload_mark_idle(iterator->workload);
	workload_free(iterator->workload);
	wait_resolver_deinit(&iterator->waits);
	g_clear_pointer(&iterator->reader, capture_close);
	table_deinit(&iterator->scales);
	frame_list_deinit(&iterator->frames);
	g_free(iterator);
	return !failure || fail(error, "%s", failure->message);
}

static void scales_load(struct sample_iterator *iterator)
{
	table_deinit(&iterator->scales);
	array_for_each(struct record_totals, totals, capture_facts(iterator->reader)->totals) {
		unsigned __int128 enabled = (unsigned __int128)totals->enabled_ns << SCALE_SHIFT;

		if (totals_are_multiplexed(totals) && totals->running_ns)
			table_put(&iterator->scales, (u64)totals->event << 32 | totals->cpu,
				  (u64)MIN(enabled / totals->running_ns, UINT64_MAX));
	}
}

static u64 weight_scale(const struct sample_iterator *iterator, const struct sample *sample)
{
	u64 scale = table_get(&iterator->scales, (u64)sample->event << 32 | sample->cpu);

	if (!scale)
		return sample->weight;
	return (u64)(((unsigned __int128)sample->weight * scale + (1 << (SCALE_SHIFT - 1))) >>
		     SCALE_SHIFT);
}

static enum capture_content content_needed(u32 needs)
{
	if (!(needs & ~(NEED_SAMPLES | NEED_RUNNING_SAMPLES)))
		return CONTENT_SAMPLES;
	return needs & ~(NEED_WAITS | NEED_THREAD_STATES) ? CONTENT_BOTH : CONTENT_SCHED_INTERVALS;
}

static bool capture_begin(struct sample_iterator *iterator)
{
	struct dataset *data = iterator->data;

	if (iterator->error || iterator->next_capture == data->summary.captures->len)
		return false;
	iterator->reader = dataset_read(data, iterator->next_capture, &iterator->error);
	if (!iterator->reader)
		return false;
	iterator->capture = summary_capture(&data->summary, iterator->next_capture);
	iterator->resolved.capture = iterator->next_capture++;
	iterator->resolved.reader = iterator->reader;
	capture_select_content(iterator->reader, content_needed(iterator->needs));
	resolver_begin(data->resolver, iterator->reader);
	if (!data->keeps_snapshots)
		resolver_unwind_ahead(data->resolver, iterator->reader);
	thread_table_begin(&data->threads, iterator->capture->machine.host_name);
	scales_load(iterator);
	return true;
}

static void capture_end(struct sample_iterator *iterator)
{
	capture_summary_finish(iterator->capture, iterator->reader,
			       !filter_has_time(iterator->data->options.filter));
	g_clear_pointer(&iterator->reader, capture_close);
	iterator->capture = NULL;
}

static void progress_show(const struct sample_iterator *iterator)
{
	const struct progress *progress = &iterator->data->options.progress;
	double done = 1;

	if (iterator->reader) {
		const struct capture_state *state = capture_state(iterator->reader);

		done = MIN(share_of(state->bytes_read, state->bytes_to_read), 0.999);
		done = (iterator->resolved.capture + done) / iterator->data->summary.captures->len;
	}
	if (progress->show)
		progress->show(progress->context, done, iterator->samples_read);
}

static void sample_begin(struct sample_iterator *iterator, const struct sample *sample)
{
	struct resolved_sample *resolved = &iterator->resolved;
	struct event_summary *event;

	resolved->sample = sample;
	if (resolved->interval) {
		resolved->interval = NULL;
		resolved->wait = (struct wait_details){};
	}
	resolved->event = iterator->capture->events[sample->event];
	event = summary_event(&iterator->data->summary, resolved->event);
	if (G_UNLIKELY(sample->mode == MODE_NOT_SAMPLED)) {
		tally_add(&event->not_sampled, (struct tally){ 1, sample->weight });
		return;
	}
	tally_add(&event->read, (struct tally){ 1, sample->weight });
	event->exact_samples += sample->exact;
	iterator->capture->samples++;
	iterator->capture->pruned_stacks += sample->stack && sample->stack->form == STACK_PRUNED;
	if (++iterator->samples_read % PROGRESS_STRIDE == 0)
		progress_show(iterator);
}

static void interval_begin(struct sample_iterator *iterator,
			   const struct record_sched_interval *interval)
{
	iterator->resolved.sample = &interval->sample;
	iterator->resolved.interval = interval;
	iterator->resolved.event = iterator->data->summary.events->len;
	if (++iterator->samples_read % PROGRESS_STRIDE == 0)
		progress_show(iterator);
}

/* Goes on to the next sample or scheduling interval, opening the next capture if need be. */
static bool iterator_advance(struct sample_iterator *iterator)
{
	while (iterator->capture || capture_begin(iterator)) {
		const struct record *record =
			capture_next(iterator->reader, &iterator->resolved.context);

		if (!record) {
			capture_end(iterator);
		} else if (record->type == RECORD_SAMPLE) {
			sample_begin(iterator, &record->sample);
			return true;
		} else if (record->type == RECORD_SCHED_INTERVAL) {
			interval_begin(iterator, &record->interval);
			return true;
		} else {
			capture_events_add(&iterator->capture->capture_events, record);
		}
	}
	progress_show(iterator);
	return false;
}

static bool sample_is_selected(const struct sample_iterator *iterator,
			       const struct resolved_sample *resolved)
{
	const struct filter *filter = iterator->data->options.filter;

	if (iterator->event != ALL_EVENTS && !resolved->interval &&
	    resolved->event != (u32)iterator->event)
		return false;
	return !iterator->has_filter ||
	       ((!filter->has_cpus || cpu_list_has(&filter->cpus, resolved->sample->cpu)) &&
		thread_table_keeps(&iterator->data->threads, resolved));
}

/* sample_resolve() and interval_resolve() return the sample_need bits that @resolved meets. */
static u32 sample_resolve(struct sample_iterator *iterator, struct resolved_sample *resolved)
{
	struct dataset *data = iterator->data;

	resolved->stack = resolver_stack(data->resolver, resolved->sample, &resolved->context);
	if (!frame_list_fill(&iterator->frames, &data->frames, resolved, NULL))
		return 0;
	resolved->weight = weight_scale(iterator, resolved->sample);
	return NEED_SAMPLES | (resolved->event == data->running_event ? NEED_RUNNING_SAMPLES : 0);
}

static u32 interval_resolve(struct sample_iterator *iterator, struct resolved_sample *resolved)
{
	const struct dataset_options *options = &iterator->data->options;
	struct wait_details *wait = &resolved->wait;
	u32 pseudo_frames[WAIT_MAX_PSEUDO_FRAMES];

	if (!(iterator->needs & NEED_WAITS))
		return NEED_THREAD_STATES;
	wait_resolve(&iterator->waits, resolved, pseudo_frames);
	if (!frame_list_fill(&iterator->frames, &iterator->data->frames, resolved, pseudo_frames) &&
	    wait->kind != WAIT_NONE && options->filter->modules.include)
		return NEED_THREAD_STATES;
	resolved->weight = resolved->sample->weight;
	wait->thread = thread_table_thread(&iterator->data->threads, resolved);
	workload_add(iterator->workload, resolved);
	return NEED_THREAD_STATES | NEED_WAITS |
	       (options->wall && wait->kind != WAIT_NONE ? NEED_SAMPLES : 0);
}

static void wall_convert(struct dataset *data, struct resolved_sample *resolved)
{
	if (!resolved->interval)
		resolved->weight = event_running_ns(summary_event(&data->summary, resolved->event),
						    resolved->weight);
	resolved->event = (u32)data->event;
	tally_add(&summary_event(&data->summary, resolved->event)->read,
		  (struct tally){ 1, resolved->weight });
}

static void location_count(struct table *locations, u32 cause, u32 location)
{
	table_increment(locations, (u64)cause << 32 | location);
}

static bool kernel_names_may_follow(const struct capture_summary *capture, u64 time_ns)
{
	return !capture->state.closed && capture->end.reason == END_NONE &&
	       time_ns + KERNEL_NAMES_LAG_NS > capture->state.last_ns &&
	       !(capture->setup.blind_spots & BLIND_KERNEL_NAMES) &&
	       !g_str_equal(capture->setup.source, SOURCE_PERF_DATA);
}

/* A location that tells why the leaf @frame has no name, as most causes share one frame. */
static u32 unnamed_witness(struct frames *frames, const struct resolved_sample *resolved,
			   const struct frame *frame, enum unnamed_cause *cause)
{
	const u32 *leaf = resolved->stack.locations;

	*cause = frame->unnamed;
	/* A stripped program has a great many such addresses, and any one stands for its module. */
	if (*cause == UNNAMED_NO_SYMBOL)
		return module_get(frames, frame->module)->location;
	while (!frames_expand(frames, *leaf).count)
		leaf++;
	*cause = resolver_function(frames->resolver, *leaf)->unnamed;
	return *leaf;
}

static enum unnamed_cause unnamed_count(const struct sample_iterator *iterator,
					const struct resolved_sample *resolved,
					const struct frame *leaf)
{
	struct dataset *data = iterator->data;
	struct event_stats *stats = &data->stats[resolved->event];
	enum unnamed_cause cause;
	u32 witness = unnamed_witness(&data->frames, resolved, leaf, &cause);

	if (cause == UNNAMED_NO_KERNEL_SYMBOL &&
	    kernel_names_may_follow(iterator->capture, resolved->sample->time_ns))
		cause = UNNAMED_UNWRITTEN;
	location_count(&stats->unnamed_locations, cause, witness);
	stats->unnamed_captures[cause] = resolved->capture;
	tally_add(&stats->leaves[cause], (struct tally){ 1, resolved->weight });
	return cause;
}

static void gap_count(struct event_stats *stats, u32 gap, struct tally one)
{
	stats->gaps = stats->gaps ?: g_array_new(FALSE, TRUE, sizeof(struct tally));
	if (gap >= stats->gaps->len)
		g_array_set_size(stats->gaps, gap + 1);
	tally_add(&g_array_index(stats->gaps, struct tally, gap), one);
}

static void stats_count(struct sample_iterator *iterator, const struct resolved_sample *resolved)
{
	const struct frame *leaf = frame_get(&iterator->data->frames, resolved->frames[0]);
	struct event_stats *stats = &iterator->data->stats[resolved->event];
	enum unnamed_cause unnamed =
		leaf->unnamed ? unnamed_count(iterator, resolved, leaf) : UNNAMED_NOT;
	struct tally one = { 1, resolved->weight };

	tally_add(&stats->all, one);
	tally_add(&stats->ends[resolved->stack.end], one);
	if (G_UNLIKELY(resolved->stack.gap))
		gap_count(stats, resolved->stack.gap, one);
	stats->exact_samples += resolved->sample->exact;
	stats->guest_samples += resolved->sample->mode == MODE_GUEST_USER ||
				resolved->sample->mode == MODE_GUEST_KERNEL;
	if (stack_end_lacks_callers(resolved->stack.end) && resolved->stack.depth) {
		u32 last = stack_end_is_early(resolved->stack.end) ? resolved->stack.depth - 1 : 0;

		location_count(&stats->cut_locations, resolved->stack.end,
			       resolved->stack.locations[last]);
		stats->cut_captures[resolved->stack.end] = resolved->capture;
	}
	if (unnamed == UNNAMED_UNWRITTEN || resolved->stack.end == STACK_END_UNWRITTEN)
		iterator->capture->unwritten_ns =
			MIN(iterator->capture->unwritten_ns, resolved->sample->time_ns);
}

const struct resolved_sample *sample_iterator_next(struct sample_iterator *iterator)
{
	struct resolved_sample *resolved = &iterator->resolved;

	while (iterator_advance(iterator)) {
		if (!sample_is_selected(iterator, resolved))
			continue;
		resolved->needs = resolved->interval ? interval_resolve(iterator, resolved) :
						       sample_resolve(iterator, resolved);
		if (resolved->needs & NEED_SAMPLES) {
			if (iterator->data->options.wall)
				wall_convert(iterator->data, resolved);
			stats_count(iterator, resolved);
		}
		if (resolved->needs & iterator->needs)
			return resolved;
	}
	return NULL;
}
