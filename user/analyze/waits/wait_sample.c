// SPDX-License-Identifier: GPL-2.0-only
/* Makes hits of stints: gives each its kind, its waker and its frames. */
#include "analyze/waits/wait_judge.h"
#include "analyze/waits/wait_sample.h"
#include "analyze/waits/wakers.h"
#include "analyze/waits/workload.h"
#include "base/error.h"

const char *const wait_kind_names[] = {
	[WAIT_NONE] = "running", [WAIT_LOCK] = "lock", [WAIT_IO] = "io",
	[WAIT_SLEEP] = "sleep",	 [WAIT_CPU] = "cpu",   [WAIT_OTHER] = "other",
	[WAIT_EVENT] = "event",
};

const char *const wait_kind_titles[] = {
	[WAIT_NONE] = "running", [WAIT_LOCK] = "lock",	 [WAIT_IO] = "I/O",
	[WAIT_SLEEP] = "sleep",	 [WAIT_CPU] = "for CPU", [WAIT_OTHER] = "other",
	[WAIT_EVENT] = "event",
};

const enum wait_kind wait_kind_order[] = {
	WAIT_NONE, WAIT_LOCK, WAIT_EVENT, WAIT_IO, WAIT_SLEEP, WAIT_CPU, WAIT_OTHER,
};

static const char *const leaf_names[] = {
	[WAIT_NONE] = "[running]",
	[WAIT_LOCK] = "[waiting for a lock]",
	[WAIT_IO] = "[waiting for I/O]",
	[WAIT_SLEEP] = "[sleeping]",
	[WAIT_CPU] = "[waiting for a CPU]",
	[WAIT_OTHER] = "[waiting]",
	[WAIT_EVENT] = "[waiting for an event]",
};

static const char short_leaf_name[] = "[short waits]";

bool summary_check_switches(const struct summary *summary, GError **error)
{
	pointers_for_each(struct capture_summary, capture, summary->captures)
		if (!capture->switches.cpu_count)
			return fail(error,
				    "%s has no context switches; record with --analysis waits, "
				    "--analysis concurrency or --context-switches",
				    capture->path);
	return true;
}

u32 scan_running_event(const struct scan *scan)
{
	if (scan->event != SCAN_ALL_EVENTS)
		return (u32)scan->event;
	for (u32 i = 0; i < scan->summary.events->len; i++)
		if (event_is_time(summary_event(&scan->summary, i)))
			return i;
	return 0;
}

bool wait_hits_prepare(struct scan *scan, GError **error)
{
	struct event_summary wall = {
		.name = "wall-time",
		.record = { .name = "wall-time", .flags = EVENT_IS_TIME },
	};
	GArray *events = scan->summary.events;

	if (!scan->options.wall)
		return true;
	if (!summary_check_switches(&scan->summary, error))
		return false;
	if (events->len == SUMMARY_MAX_EVENTS)
		return fail(error, "too many events for --wall; read fewer captures at once");
	scan->running_event = scan_running_event(scan);
	scan->event = (int)g_array_append_val(events, wall)->len - 1;
	scan->hits = g_renew(struct event_hits, scan->hits, events->len);
	scan->hits[scan->event] = (struct event_hits){};
	return true;
}

static struct call_stack peeked_stack_resolve(struct scan *scan,
					      const struct resolved_sample *resolved)
{
	struct sample sample = *resolved->sample;
	struct sample_stack peeked;
	struct call_stack stack;

	if (sample.stack) {
		peeked = *sample.stack;
		peeked.is_peeked = true;
		sample.stack = &peeked;
	}
	stack = resolver_stack(scan->resolver, &sample, &resolved->context);
	/* A chain of frame pointers cannot even begin. */
	if (stack.depth == 1 && !stack_end_is_early(stack.end))
		stack.end = STACK_END_PEEKED;
	return stack;
}

static void stack_resolve(struct scan *scan, struct resolved_sample *resolved)
{
	resolved->stack = (struct call_stack){ .end = STACK_END_NOT_RECORDED };
	if (!resolved->sample->ip)
		return;
	if (resolved->interval->flags & INTERVAL_PEEKED)
		resolved->stack = peeked_stack_resolve(scan, resolved);
	else
		resolved->stack =
			resolver_stack(scan->resolver, resolved->sample, &resolved->context);
	if (scan->capture->setup.call_graph == CALL_GRAPH_NONE)
		resolved->stack.end = STACK_END_NOT_RECORDED;
}

static void frame_push(GArray *stack, u32 *depth, u32 frame)
{
	if (*depth == stack->len)
		g_array_set_size(stack, 2 * *depth + 1);
	g_array_index(stack, u32, (*depth)++) = frame;
}

bool wait_hit_resolve(struct scan *scan, struct resolved_sample *resolved)
{
	bool is_running = sched_interval_state(resolved->interval) == STATE_RUNNING;
	const char *leaf_name;
	u32 first = 0, depth = 0;

	if (scan->options.bare_intervals)
		return true;
	resolved->wait_kind = WAIT_NONE;
	resolved->lock_addr = 0;
	resolved->waker = WAKER_UNKNOWN;
	stack_resolve(scan, resolved);
	if (!is_running)
		first = wait_judge(scan, resolved);
	leaf_name = resolved->interval->flags & INTERVAL_SHORT ? short_leaf_name :
								 leaf_names[resolved->wait_kind];
	frame_push(scan->stack, &depth, frames_add_label(&scan->frames, leaf_name));
	if (resolved->waker)
		frame_push(scan->stack, &depth,
			   frames_add_label(&scan->frames,
					    wakers_get(scan->wakers, resolved->waker)->label));
	resolved->label_count = depth;
	for (u32 i = first; i < resolved->stack.depth; i++) {
		struct expansion expansion =
			frames_expand(&scan->frames, resolved->stack.locations[i]);

		for (u32 j = 0; j < expansion.count; j++)
			frame_push(scan->stack, &depth,
				   expansion_frame(&scan->frames, expansion, j));
	}
	if (depth == resolved->label_count && !is_running && scan->options.filter->modules.include)
		return false;
	if (stack_end_is_early(resolved->stack.end))
		frame_push(scan->stack, &depth, FRAME_TRUNCATED);
	resolved->frames = (const u32 *)(void *)scan->stack->data;
	resolved->depth = depth;
	resolved->weight = resolved->sample->weight;
	workload_add(scan->workload, resolved);
	return true;
}

/* A sample of another event than time stands for the mean time between two of them. */
u64 event_running_ns(const struct event_summary *event, u64 weight)
{
	if (event_is_time(event))
		return weight;
	if (event->record.frequency_hz)
		return NS_PER_S / event->record.frequency_hz;
	return (u64)((double)weight * share_of(event->totals.running_ns, event->totals.count));
}

u64 hit_running_ns(const struct scan *scan, const struct resolved_sample *resolved)
{
	return event_running_ns(summary_event(&scan->summary, resolved->event), resolved->weight);
}

bool wall_hit_convert(struct scan *scan, struct resolved_sample *resolved)
{
	if (resolved->interval && resolved->wait_kind == WAIT_NONE)
		return false;
	if (!resolved->interval)
		resolved->weight = hit_running_ns(scan, resolved);
	resolved->event = (u32)scan->event;
	tally_add(&summary_event(&scan->summary, resolved->event)->read,
		  (struct tally){ 1, resolved->weight });
	return true;
}
