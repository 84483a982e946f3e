// SPDX-License-Identifier: GPL-2.0-only
/* Counts the cycles of a short spin, and checks them against the processor's highest clock. */
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/source/driverless/cycle_rate.h"

#define SPIN_NS (200 * NS_PER_US)

static u64 rate_measure(const struct perf_event_attr *cycles)
{
	struct perf_event_attr attr =
		perf_attr_counter(cycles, &(struct target){ .scope = SCOPE_SYSTEM });
	struct perf_counts before = {}, after = {};
	auto_close int fd = -1;

	attr.disabled = attr.exclude_user = 0;
	fd = perf_open(&attr, 0, -1, 0);
	if (fd < 0 || read(fd, &before, sizeof(before)) <= 0)
		return 0;
	for (u64 end_ns = monotonic_ns() + SPIN_NS; monotonic_ns() < end_ns;)
		continue;
	if (read(fd, &after, sizeof(after)) <= 0 || after.running_ns == before.running_ns)
		return 0;
	return (u64)((double)(after.count - before.count) * NS_PER_S /
		     (double)(after.running_ns - before.running_ns));
}

static u64 highest_rate(void)
{
	g_autofree char *path = g_strdup_printf(
		"/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq", sched_getcpu());
	g_autofree char *khz = NULL;

	return file_read_whole(path, &khz, NULL) ? strtoull(khz, NULL, 10) * 1000 : 0;
}

/* A CPU that has just been idle may still be slow. */
u64 cycle_rate_find(const struct perf_event_attr *cycles)
{
	u64 measured = rate_measure(cycles), highest = highest_rate();

	return measured ? MAX(measured, highest / 2) : highest;
}
