// SPDX-License-Identifier: GPL-2.0-only
/* Opens, arms and stops the events that stand in for samples with stacks. */
#include "record/source/driverless/counter_fit.h"
#include "record/source/driverless/standby.h"

/* Six seconds at the default rate. An ordinary user gets what the other rings leave. */
#define RING_SIZE MIB
#define LEAST_RING_SIZE (16 * KIB)
/* More would make attaching, and each fork, notably slower. */
#define MAX_EVENTS 20000

struct standby {
	const struct target *target;
	GPtrArray *lanes;
	bool is_armed;
	bool is_enabled;
};

static void lane_copy(GPtrArray *lanes, const struct perf_lane *original)
{
	struct perf_event_attr attr = original->attr;

	attr.sample_type &=
		~(u64)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr.sample_regs_user = attr.sample_stack_user = 0;
	attr.enable_on_exec = 0;
	perf_lanes_add(lanes, &attr, original->cpu)->mix = original->mix;
}

struct standby *standby_open(const GPtrArray *lanes, const struct event_list *events,
			     const struct target *target)
{
	u64 size = RING_SIZE, files = lanes->len;
	struct standby *standby;

	pointers_for_each(const struct perf_lane, lane, lanes)
		files += lane->fds->len;
	if (target->forwarder || files > MAX_EVENTS || !perf_files_suffice(files) ||
	    !counters_fit_twice(lanes, events, target))
		return NULL;
	standby = g_new(struct standby, 1);
	*standby = (struct standby){ target, perf_lanes_new() };
	pointers_for_each(const struct perf_lane, lane, lanes)
		lane_copy(standby->lanes, lane);
	if (!perf_lanes_map(standby->lanes, target, &size, LEAST_RING_SIZE, 1, NULL) ||
	    !perf_lanes_attach(standby->lanes, target, NULL))
		g_clear_pointer(&standby, standby_close);
	return standby;
}

void standby_close(struct standby *standby)
{
	g_ptr_array_unref(standby->lanes);
	g_free(standby);
}

struct perf_lane *standby_lane(const struct standby *standby, u32 index)
{
	return standby->lanes->pdata[index];
}

/* If it fails, the samples stay lost and are counted as that. */
void standby_arm(struct standby *standby)
{
	if (!standby->is_armed && standby->is_enabled)
		perf_lanes_enable(standby->lanes, true, NULL);
	standby->is_armed = true;
}

bool standby_enable(struct standby *standby, bool enable, GError **error)
{
	standby->is_enabled = enable;
	return !standby->is_armed || perf_lanes_enable(standby->lanes, enable, error);
}

bool standby_move(struct standby *standby, u32 pid, GError **error)
{
	return perf_lanes_move(standby->lanes, pid, standby->is_armed && standby->is_enabled,
			       error);
}

bool standby_rejoin(struct standby *standby, const struct cpu_list *cpus, GError **error)
{
	return perf_lanes_rejoin(standby->lanes, standby->target, cpus, error);
}
