// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "perf/stack.h"
#include "record/perf_events/ring_fit.h"

#define SAMPLE_SIZE 48
#define CHAINS_SIZE 512 /* typical, with the registers */
#define LEAST_SAMPLES 2
/* With so many whole stacks in a ring, nothing is changed. With fewer, the aim is twice that. */
#define ENOUGH_SAMPLES 7
/* perf's default, which has the whole stack of most programs. */
#define USUAL_STACK_SIZE (8 * KIB)
#define LEAST_STACK_SIZE KIB
/* How long an ordinary user's worker may have to wait for a CPU. */
#define LEAST_SPAN_NS (8 * NS_PER_MS)

u64 ring_fit_sample_size(enum call_graph call_graph, u32 stack_size)
{
	struct perf_event_attr attr = {};

	perf_stack_request(&attr, call_graph, stack_size);
	return SAMPLE_SIZE + attr.sample_stack_user + (call_graph ? CHAINS_SIZE : 0);
}

static bool stack_is_open(const struct record_settings *settings)
{
	return settings->call_graph == CALL_GRAPH_RAW && !settings->stack_size;
}

u32 ring_fit_stack(const struct record_settings *settings, u64 ring_size)
{
	u64 most = ring_size / LEAST_SAMPLES;

	if (!stack_is_open(settings) ||
	    ring_size / ring_fit_sample_size(CALL_GRAPH_RAW, 0) >= ENOUGH_SAMPLES)
		return settings->stack_size;
	/* Whole KiB, and one of them for the rest of the sample. */
	most = MAX(most / KIB * KIB, LEAST_STACK_SIZE + KIB) - KIB;
	return (u32)MIN(MAX(ring_size / (2 * (ENOUGH_SAMPLES + 1)), USUAL_STACK_SIZE), most);
}

u64 ring_fit_least_size(const struct record_settings *settings)
{
	u32 stack_size = stack_is_open(settings) ? LEAST_STACK_SIZE : settings->stack_size;

	return (u64)1 << g_bit_storage(LEAST_SAMPLES *
				       ring_fit_sample_size(settings->call_graph, stack_size));
}

bool ring_fit_check(const struct record_settings *settings, u64 ring_size, GError **error)
{
	if (ring_fit_sample_size(settings->call_graph, ring_fit_stack(settings, ring_size)) <
	    ring_size)
		return true;
	return fail(error,
		    "locked memory allows each thread a ring of only %" PRIu64
		    " KiB, too little for such stacks; lower --stack-size, or leave it out",
		    (u64)(ring_size / KIB));
}

bool ring_fit_is_short(u64 samples, u64 interval_ns)
{
	return samples * interval_ns < LEAST_SPAN_NS;
}

u64 ring_fit_interval(const struct source_request *request, u64 samples)
{
	u64 interval_ns = request->interval_ns;

	while (!request->settings->interval_ns && ring_fit_is_short(MAX(samples, 1), interval_ns))
		interval_ns *= 2;
	return interval_ns;
}
