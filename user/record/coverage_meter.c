// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads the totals that samples should cover. Events leave a task before its exit is over, and
 * freeing a large process takes long, so the scheduler's own count of CPU time makes up for that.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/coverage_meter.h"
#include "record/cpus.h"
#include "record/proc.h"

static u64 timeval_ns(struct timeval time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_usec * NS_PER_US;
}

/* Too little while a child that was born since the start still runs, and never too much. */
static u64 charged_time(const struct target *target, bool rounds_up)
{
	u64 tick_ns = NS_PER_S / (u64)sysconf(_SC_CLK_TCK), sum_ns = 0;
	struct rusage reaped;

	if (target->scope == SCOPE_COMMAND && !getrusage(RUSAGE_CHILDREN, &reaped))
		sum_ns = timeval_ns(reaped.ru_utime) + timeval_ns(reaped.ru_stime);
	array_for_each(const u32, pid, target->pids) {
		struct proc_task task;
		struct timespec own;
		clockid_t clock;

		if (clock_getcpuclockid((pid_t)*pid, &clock) || clock_gettime(clock, &own))
			continue;
		sum_ns += (u64)own.tv_sec * NS_PER_S + (u64)own.tv_nsec;
		/* The user's and the kernel's part are each cut to whole ticks. */
		if (proc_is_ours() && proc_read_task(*pid, *pid, &task) && task.reaped_ticks)
			sum_ns += (task.reaped_ticks + (rounds_up ? 2 : 0)) * tick_ns;
	}
	return sum_ns;
}

/* Otherwise the charges include what is not to be sampled. */
static bool is_comparable(const struct target *target)
{
	return target->follows_children && target->cpu_count == cpus_count_present();
}

void coverage_meter_resume(struct coverage_meter *meter, const struct target *target)
{
	meter->read_ns = monotonic_ns();
	meter->resumed_charged_ns = is_comparable(target) ? charged_time(target, true) : UINT64_MAX;
	meter->resumed_counted_ns = meter->counted_ns;
	meter->resumed_exits_ns = meter->exits_ns;
}

static void exits_update(struct coverage_meter *meter, u64 charged_ns)
{
	u64 counted_ns = meter->counted_ns - meter->resumed_counted_ns;

	charged_ns -= MIN(charged_ns, meter->resumed_charged_ns);
	meter->exits_ns = MAX(meter->exits_ns,
			      meter->resumed_exits_ns + charged_ns - MIN(charged_ns, counted_ns));
}

/* How much of other events an exit has is not known. */
static bool runs_through_exits(const struct event *event)
{
	return event->is_time || (event_is_cycles(event) && event->in_kernel);
}

void coverage_meter_read(struct coverage_meter *meter, const struct target *target,
			 const struct event_list *events, struct driverless_ring *rings,
			 const struct perf_counts *counts, u32 ring_count)
{
	struct coverage_reading reading = { meter->read_ns, monotonic_ns() };
	u64 running_ns[EVENT_LIST_MAX] = {};
	double with_exits;

	meter->read_ns = reading.until_ns;
	for (u32 i = 0; i < ring_count; i++) {
		running_ns[rings[i].event] += counts[i].running_ns;
		meter->counted_ns = MAX(meter->counted_ns, running_ns[rings[i].event]);
	}
	exits_update(meter, charged_time(target, false));
	with_exits = 1 + (double)meter->exits_ns / (double)MAX(meter->counted_ns, 1);
	for (u32 i = 0; i < ring_count; i++) {
		double scale = runs_through_exits(&events->events[rings[i].event]) ? with_exits : 1;

		reading.total = (u64)(scale * (double)counts[i].count);
		reading.expected_samples =
			(u64)(scale * (double)counts[i].running_ns) / MAX(rings[i].interval_ns, 1);
		if (rings[i].coverage.readings && !rings[i].lane->may_overlap)
			coverage_submit(&rings[i].coverage, reading);
	}
}
