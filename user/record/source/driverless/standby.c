// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/driverless/counter_fit.h"
#include "record/source/driverless/standby.h"

/* Six seconds at the default rate. An ordinary user gets what the other rings leave. */
#define RING_SIZE MIB
#define LEAST_RING_SIZE (16 * KIB)
/* More would make attaching, and each fork, notably slower. */
#define MAX_EVENTS 20000

static void standby_add(GPtrArray *standbys, const struct cpu_event *original)
{
	struct perf_event_attr attr = original->attr;

	attr.sample_type &=
		~(u64)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr.sample_regs_user = attr.sample_stack_user = 0;
	attr.enable_on_exec = 0;
	cpu_events_add(standbys, &attr, original->cpu)->mix = original->mix;
}

void standbys_open(GPtrArray *standbys, const GPtrArray *samplers, const struct event_list *events,
		   const struct target *target)
{
	u64 size = RING_SIZE, files = samplers->len;

	pointers_for_each(const struct cpu_event, sampler, samplers)
		files += sampler->fds->len;
	if (target->forwarder || files > MAX_EVENTS || !perf_files_suffice(files) ||
	    !counters_fit_twice(samplers, events, target))
		return;
	pointers_for_each(const struct cpu_event, sampler, samplers)
		standby_add(standbys, sampler);
	if (!cpu_events_map(standbys, target, &size, LEAST_RING_SIZE, 1, NULL) ||
	    !cpu_events_attach(standbys, target, NULL))
		g_ptr_array_set_size(standbys, 0);
}
