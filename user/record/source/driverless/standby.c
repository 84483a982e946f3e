// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/driverless/counter_fit.h"
#include "record/source/driverless/standby.h"

/* Six seconds at the default rate. An ordinary user gets what the other rings leave. */
#define RING_SIZE MIB
#define LEAST_RING_SIZE (16 * KIB)
/* More would make attaching, and each fork, notably slower. */
#define MAX_EVENTS 20000

struct standby {
	const struct target *target;
	GPtrArray *cpu_events;
	bool is_armed;
	bool is_enabled;
};

static void cpu_event_copy(GPtrArray *cpu_events, const struct cpu_event *original)
{
	struct perf_event_attr attr = original->attr;

	attr.sample_type &=
		~(u64)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr.sample_regs_user = attr.sample_stack_user = 0;
	attr.enable_on_exec = 0;
	cpu_events_add(cpu_events, &attr, original->cpu)->mix = original->mix;
}

struct standby *standby_open(const GPtrArray *cpu_events, const struct event_list *events,
			     const struct target *target)
{
	u64 size = RING_SIZE, files = cpu_events->len;
	struct standby *standby;

	pointers_for_each(const struct cpu_event, cpu_event, cpu_events)
		files += cpu_event->fds->len;
	if (target->forwarder || files > MAX_EVENTS || !perf_files_suffice(files) ||
	    !counters_fit_twice(cpu_events, events, target))
		return NULL;
	standby = g_new(struct standby, 1);
	*standby = (struct standby){ target, cpu_events_new() };
	pointers_for_each(const struct cpu_event, cpu_event, cpu_events)
		cpu_event_copy(standby->cpu_events, cpu_event);
	if (!cpu_events_map(standby->cpu_events, target, &size, LEAST_RING_SIZE, 1, NULL) ||
	    !cpu_events_attach(standby->cpu_events, target, NULL))
		g_clear_pointer(&standby, standby_close);
	return standby;
}

void standby_close(struct standby *standby)
{
	g_ptr_array_unref(standby->cpu_events);
	g_free(standby);
}

struct cpu_event *standby_get(const struct standby *standby, u32 index)
{
	return standby->cpu_events->pdata[index];
}

/* If it fails, the samples stay lost and are counted as that. */
void standby_arm(struct standby *standby)
{
	if (!standby->is_armed && standby->is_enabled)
		cpu_events_enable(standby->cpu_events, true, NULL);
	standby->is_armed = true;
}

bool standby_enable(struct standby *standby, bool enable, GError **error)
{
	standby->is_enabled = enable;
	return !standby->is_armed || cpu_events_enable(standby->cpu_events, enable, error);
}

bool standby_move(struct standby *standby, u32 pid, GError **error)
{
	return cpu_events_move(standby->cpu_events, pid, standby->is_armed && standby->is_enabled,
			       error);
}

bool standby_rejoin(struct standby *standby, const struct cpu_list *cpus, GError **error)
{
	return cpu_events_rejoin(standby->cpu_events, standby->target, cpus, error);
}
