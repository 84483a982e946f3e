// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/scan.h"
#include "analyze/waits/wait_sample.h"
#include "analyze/waits/wakers.h"
#include "analyze/waits/workload.h"
#include "base/error.h"

#define PROGRESS_STRIDE 1024
#define SCALE_SHIFT 24
/* The names of kernel functions reach the file within this long after their samples. */
#define KERNEL_NAMES_LAG_NS (2 * NS_PER_S)

static bool captures_survey(struct scan *scan, GError **error)
{
	for (const char *const *path = scan->options.paths; *path; path++) {
		g_autoptr(CaptureReader) reader = resolver_open(scan->resolver, *path, error);

		if (!reader || !summary_add(&scan->summary, *path, reader, error))
			return false;
		/* There may be more captures than descriptors: the others are opened again. */
		if (!scan->reader)
			scan->reader = g_steal_pointer(&reader);
	}
	return true;
}

struct scan *scan_new(const struct scan_options *options, GError **error)
{
	struct resolver *resolver = resolver_new(&options->resolver, error);
	g_autoptr(Scan) scan = NULL;

	if (!resolver)
		return NULL;
	scan = g_new0(struct scan, 1);
	scan->options = *options;
	scan->event = SCAN_ALL_EVENTS;
	scan->resolver = resolver;
	scan->stack = g_array_new(FALSE, FALSE, sizeof(u32));
	scan->wakers = wakers_new(scan);
	scan->workload = workload_new(scan);
	summary_init(&scan->summary);
	thread_table_init(&scan->threads, options->filter);
	frames_init(&scan->frames, scan->resolver, &options->filter->modules, options->grain,
		    options->inlines);
	if (!captures_survey(scan, error))
		return NULL;
	scan->hits = g_new0(struct event_hits, MAX(scan->summary.events->len, 1));
	if (options->event) {
		scan->event = summary_find_event(&scan->summary, options->event, error);
		if (scan->event < 0)
			return NULL;
	}
	return wait_hits_prepare(scan, error) ? g_steal_pointer(&scan) : NULL;
}

void scan_free(struct scan *scan)
{
	for (u32 i = 0; scan->hits && i < scan->summary.events->len; i++) {
		table_deinit(&scan->hits[i].unnamed_places);
		table_deinit(&scan->hits[i].cut_places);
	}
	g_free(scan->hits);
	g_clear_pointer(&scan->reader, capture_close);
	wakers_free(scan->wakers);
	workload_free(scan->workload);
	frames_deinit(&scan->frames);
	thread_table_deinit(&scan->threads);
	summary_deinit(&scan->summary);
	resolver_free(scan->resolver);
	table_deinit(&scan->scales);
	table_deinit(&scan->wait_clues);
	g_array_unref(scan->stack);
	g_clear_error(&scan->error);
	g_free(scan);
}

static void scales_load(struct scan *scan)
{
	table_deinit(&scan->scales);
	array_for_each(struct record_totals, totals, capture_facts(scan->reader)->totals) {
		unsigned __int128 enabled = (unsigned __int128)totals->enabled_ns << SCALE_SHIFT;

		if (totals_are_multiplexed(totals) && totals->running_ns)
			table_put(&scan->scales, (u64)totals->event << 32 | totals->cpu,
				  (u64)MIN(enabled / totals->running_ns, UINT64_MAX));
	}
}

static u64 weight_scale(const struct scan *scan, const struct sample *sample)
{
	u64 scale = table_get(&scan->scales, (u64)sample->event << 32 | sample->cpu);

	if (!scale)
		return sample->weight;
	return (u64)(((unsigned __int128)sample->weight * scale + (1 << (SCALE_SHIFT - 1))) >>
		     SCALE_SHIFT);
}

static u64 time_after(u64 start_ns, u64 elapsed_ns)
{
	return start_ns + MIN(elapsed_ns, UINT64_MAX - start_ns);
}

static bool reader_prepare(struct scan *scan, struct capture_reader *reader,
			   const struct capture_summary *capture)
{
	const struct filter *filter = scan->options.filter;

	if (!reader)
		return false;
	if (capture_facts(reader)->setup.start_ns != capture->setup.start_ns)
		return fail(&scan->error, "%s was replaced while it was being read; try again",
			    capture->path);
	if (filter_has_time(filter))
		capture_select(reader,
			       time_after(capture->capture_events.start_ns, filter->from_ns),
			       time_after(capture->capture_events.start_ns, filter->until_ns));
	return true;
}

struct capture_reader *scan_open_again(struct scan *scan)
{
	g_autoptr(CaptureReader) reader =
		resolver_open(scan->resolver, scan->capture->path, &scan->error);

	return reader_prepare(scan, reader, scan->capture) ? g_steal_pointer(&reader) : NULL;
}

static bool capture_begin(struct scan *scan)
{
	struct capture_summary *capture;

	if (scan->error || scan->next_capture == scan->summary.captures->len)
		return false;
	capture = summary_capture(&scan->summary, scan->next_capture);
	if (!scan->reader)
		scan->reader = resolver_open(scan->resolver, capture->path, &scan->error);
	if (!reader_prepare(scan, scan->reader, capture))
		return false;
	capture_choose(scan->reader, scan->options.wall ? CONTENT_BOTH : scan->options.content);
	resolver_begin(scan->resolver, scan->reader);
	thread_table_begin(&scan->threads, capture->machine.host_name);
	scales_load(scan);
	scan->capture = capture;
	scan->resolved.capture = scan->next_capture++;
	return true;
}

static void progress_tell(const struct scan *scan, double done)
{
	const struct progress *progress = &scan->options.progress;

	if (progress->show)
		progress->show(progress->context, done, scan->samples_read);
}

static double part_done(const struct scan *scan)
{
	const struct capture_state *state = capture_state(scan->reader);
	double part = MIN(share_of(state->bytes_read, state->bytes_to_read), 0.999);

	return (scan->resolved.capture + part) / scan->summary.captures->len;
}

static void capture_end(struct scan *scan)
{
	capture_summary_finish(scan->capture, scan->reader, !filter_has_time(scan->options.filter));
	g_clear_pointer(&scan->reader, capture_close);
	scan->capture = NULL;
}

static void sample_count(struct scan *scan, const struct sample *sample)
{
	struct event_summary *event;

	scan->resolved.sample = sample;
	scan->resolved.interval = NULL;
	scan->resolved.event = scan->capture->events[sample->event];
	event = summary_event(&scan->summary, scan->resolved.event);
	if (G_UNLIKELY(sample->mode == MODE_NOT_SAMPLED)) {
		tally_add(&event->not_sampled, (struct tally){ 1, sample->weight });
		return;
	}
	tally_add(&event->read, (struct tally){ 1, sample->weight });
	event->exact_samples += sample->exact;
	scan->capture->samples++;
	if (++scan->samples_read % PROGRESS_STRIDE == 0)
		progress_tell(scan, part_done(scan));
}

static void sched_interval_count(struct scan *scan, const struct record_sched_interval *interval)
{
	scan->resolved.sample = &interval->sample;
	scan->resolved.interval = interval;
	scan->resolved.event = 0;
	if (++scan->samples_read % PROGRESS_STRIDE == 0)
		progress_tell(scan, part_done(scan));
}

/* Starts the hit with the next sample of any capture. */
static bool sample_read(struct scan *scan)
{
	while (scan->capture || capture_begin(scan)) {
		const struct record *record = capture_next(scan->reader, &scan->resolved.context);

		if (!record) {
			capture_end(scan);
		} else if (record->type == RECORD_SAMPLE) {
			sample_count(scan, &record->sample);
			return true;
		} else if (record->type == RECORD_SCHED_INTERVAL) {
			sched_interval_count(scan, &record->interval);
			return true;
		} else {
			capture_events_add(&scan->capture->capture_events, record);
		}
	}
	progress_tell(scan, 1);
	return false;
}

static bool hit_is_wanted(struct scan *scan, const struct resolved_sample *resolved)
{
	const struct filter *filter = scan->options.filter;

	if (scan->event != SCAN_ALL_EVENTS && !resolved->interval &&
	    resolved->event != (scan->options.wall ? scan->running_event : (u32)scan->event))
		return false;
	if (filter->has_cpus && !cpu_list_has(&filter->cpus, resolved->sample->cpu))
		return false;
	return thread_table_keeps(&scan->threads, resolved->sample, &resolved->context);
}

/* False if the module filter leaves no frame to charge. */
static bool hit_resolve(struct scan *scan, struct resolved_sample *resolved)
{
	GArray *stack = scan->stack;
	u32 depth = 0;

	resolved->stack = resolver_stack(scan->resolver, resolved->sample, &resolved->context);
	for (u32 i = 0; i < resolved->stack.depth; i++) {
		struct expansion expansion =
			frames_expand(&scan->frames, resolved->stack.locations[i]);

		if (G_UNLIKELY(depth + expansion.count >= stack->len))
			g_array_set_size(stack, 2 * (depth + expansion.count) + 1);
		for (u32 j = 0; j < expansion.count; j++)
			g_array_index(stack, u32, depth++) =
				expansion_frame(&scan->frames, expansion, j);
	}
	if (!depth)
		return false;
	if (stack_end_is_early(resolved->stack.end))
		g_array_index(stack, u32, depth++) = FRAME_TRUNCATED;
	resolved->frames = (const u32 *)(void *)stack->data;
	resolved->depth = depth;
	resolved->weight = weight_scale(scan, resolved->sample);
	return true;
}

static void place_count(struct table *places, u32 cause, u32 location)
{
	u64 key = (u64)cause << 32 | location;

	table_put(places, key, table_get(places, key) + 1);
}

static bool kernel_names_may_follow(const struct capture_summary *capture, u64 time_ns)
{
	return !capture->state.closed && capture->end.reason == END_NONE &&
	       time_ns + KERNEL_NAMES_LAG_NS > capture->state.last_ns &&
	       !(capture->setup.blind_spots & BLIND_KERNEL_NAMES) &&
	       !g_str_equal(capture->setup.source, SOURCE_PERF_DATA);
}

/* Places share a frame such as [unknown], whatever keeps each from having a name. */
static enum unnamed_cause unnamed_count(struct scan *scan, const struct resolved_sample *resolved)
{
	struct event_hits *hits = &scan->hits[resolved->event];
	const u32 *leaf = resolved->stack.locations;
	enum unnamed_cause cause;

	while (!frames_expand(&scan->frames, *leaf).count)
		leaf++;
	cause = resolver_function(scan->resolver, *leaf)->unnamed;
	if (cause == UNNAMED_NO_KERNEL_SYMBOL &&
	    kernel_names_may_follow(scan->capture, resolved->sample->time_ns))
		cause = UNNAMED_UNWRITTEN;
	place_count(&hits->unnamed_places, cause, *leaf);
	hits->unnamed_captures[cause] = resolved->capture;
	return cause;
}

static void hit_count(struct scan *scan, const struct resolved_sample *resolved)
{
	const struct frame *leaf = frame_get(&scan->frames, resolved->frames[0]);
	struct event_hits *hits = &scan->hits[resolved->event];
	enum unnamed_cause unnamed = leaf->unnamed ? unnamed_count(scan, resolved) : UNNAMED_NOT;
	struct tally one = { 1, resolved->weight };

	tally_add(&hits->all, one);
	tally_add(&hits->ends[resolved->stack.end], one);
	tally_add(&hits->leaves[unnamed], one);
	hits->exact_samples += resolved->sample->exact;
	hits->guest_samples += resolved->sample->mode == MODE_GUEST_USER ||
			       resolved->sample->mode == MODE_GUEST_KERNEL;
	if (stack_end_is_early(resolved->stack.end) && resolved->stack.depth) {
		place_count(&hits->cut_places, resolved->stack.end,
			    resolved->stack.locations[resolved->stack.depth - 1]);
		hits->cut_captures[resolved->stack.end] = resolved->capture;
	}
	if (unnamed == UNNAMED_UNWRITTEN || resolved->stack.end == STACK_END_UNWRITTEN)
		scan->capture->unwritten_ns =
			MIN(scan->capture->unwritten_ns, resolved->sample->time_ns);
}

const struct resolved_sample *scan_next(struct scan *scan)
{
	struct resolved_sample *resolved = &scan->resolved;

	while (sample_read(scan)) {
		if (!hit_is_wanted(scan, resolved) ||
		    !(resolved->interval ? wait_hit_resolve(scan, resolved) :
					   hit_resolve(scan, resolved)))
			continue;
		if (scan->options.wall && !wall_hit_convert(scan, resolved))
			continue;
		if (scan->options.wall || !resolved->interval)
			hit_count(scan, resolved);
		return resolved;
	}
	workload_judge(scan->workload);
	return NULL;
}

void scan_skim(struct scan *scan)
{
	while (sample_read(scan))
		continue;
}

bool scan_check(const struct scan *scan, GError **error)
{
	return !scan->error || fail(error, "%s", scan->error->message);
}

u32 scan_main_event(const struct scan *scan)
{
	if (scan->event != SCAN_ALL_EVENTS)
		return (u32)scan->event;
	for (u32 i = 0; i < scan->summary.events->len; i++)
		if (scan->hits[i].all.samples)
			return i;
	return 0;
}
