// SPDX-License-Identifier: GPL-2.0-only
#include "perf/stack.h"
#include "record/perf_events/ring_fit.h"

#define SAMPLE_SIZE 48
#define CHAINS_SIZE 512 /* typical, with the registers */
#define LEAST_SAMPLES 2
/* A ring that holds this many whole stacks is enough. Otherwise stacks shrink to fit twice that. */
#define ENOUGH_SAMPLES 7
/* perf's default, which has the whole stack of most programs. */
#define USUAL_STACK_SIZE (8 * KIB)
#define LEAST_STACK_SIZE KIB

u64 ring_fit_sample_size(enum call_graph call_graph, u32 stack_size)
{
	struct perf_event_attr attr = {};

	perf_stack_request(&attr, call_graph, stack_size);
	return SAMPLE_SIZE + attr.sample_stack_user + (call_graph ? CHAINS_SIZE : 0);
}

static bool stack_is_open(const struct record_settings *settings)
{
	return call_graph_takes_snapshots(settings->call_graph) && !settings->stack_size;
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
