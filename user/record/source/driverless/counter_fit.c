// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "linux/proc.h"
#include "record/source/driverless/counter_fit.h"

/* The kernel refuses a group that does not fit on the PMU. */
static bool group_add(GArray *fds, const struct perf_event_attr *sampler)
{
	struct perf_event_attr attr = perf_attr_counter(sampler, &everybody);
	int fd;

	if (attr.type == PERF_TYPE_SOFTWARE)
		return true;
	/* A member that is disabled is not given a counter. */
	attr.disabled = !fds->len;
	fd = perf_open_member(&attr, fds->len ? g_array_index(fds, int, 0) : -1);
	if (fd >= 0)
		g_array_append_val(fds, fd);
	return fd >= 0;
}

/* The last CPU speaks for all: where cores differ, it is one with fewer counters. */
static u32 last_online_events(const GPtrArray *cpu_events, u32 event_count,
			      const struct target *target)
{
	u32 first = cpu_events->len - event_count;

	while (first && !cpu_list_has(&target->online, cpu_events_get(cpu_events, first)->cpu))
		first -= event_count;
	return first;
}

bool counters_fit_twice(const GPtrArray *cpu_events, const struct event_list *events,
			const struct target *target)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
	u32 first = last_online_events(cpu_events, events->count, target);
	struct perf_event_attr watchdog = { .exclude_kernel = 1,
					    .exclude_hv = 1,
					    .exclude_guest = 1 };
	struct event cycles = event_default(true);
	struct processor processor;
	bool fits = true;

	for (u32 i = 0; i < events->count && fits; i++) {
		const struct perf_event_attr *attr = &cpu_events_get(cpu_events, first + i)->attr;

		for (int copy = 0; copy < 2 && fits; copy++)
			fits = group_add(fds, attr);
	}
	if (fits && fds->len && proc_read_setting("nmi_watchdog", 0)) {
		processor_detect(&processor);
		cycles.in_kernel = false;
		fits = event_to_perf(
			       &cycles,
			       processor_core(&processor, cpu_events_get(cpu_events, first)->cpu),
			       &watchdog, NULL) &&
		       group_add(fds, &watchdog);
	}
	array_for_each(const int, fd, fds)
		close(*fd);
	return fits;
}
