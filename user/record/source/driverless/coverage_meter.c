// SPDX-License-Identifier: GPL-2.0-only
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "record/source/driverless/coverage_meter.h"

struct charged_process {
	u32 pid;
	u64 seen_ns;
};

static u64 own_time(u32 pid)
{
	struct timespec own;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &own))
		return 0;
	return timespec_ns(own);
}

/* User and system time are each cut to whole ticks. */
static u64 reaped_time(const struct proc_task *task, bool rounds_up)
{
	u64 ticks = task->reaped_ticks + (task->reaped_ticks && rounds_up ? 2 : 0);

	return ticks * (NS_PER_S / (u64)sysconf(_SC_CLK_TCK));
}

static u64 command_time(u32 pid, bool rounds_up)
{
	u64 sum_ns = own_time(pid);
	struct rusage reaped = {};
	struct proc_task task;

	if (proc_is_ours() && proc_read_task(pid, pid, &task))
		sum_ns += reaped_time(&task, rounds_up);
	getrusage(RUSAGE_CHILDREN, &reaped);
	return sum_ns + rusage_cpu_ns(&reaped);
}

/* The target's CPU time by the scheduler; too low while a child born since the last resume runs. */
static u64 charges_sum(const struct coverage_meter *meter, const struct target *target,
		       bool rounds_up)
{
	struct proc_task task;
	u64 sum_ns = 0;

	if (target->scope == SCOPE_COMMAND)
		sum_ns = command_time(g_array_index(target->pids, u32, 0), rounds_up);
	array_for_each(const struct charged_process, process, meter->processes)
		if (proc_read_same_task(process->pid, process->pid, process->seen_ns, &task))
			sum_ns += own_time(process->pid) + reaped_time(&task, rounds_up);
	return sum_ns;
}

/* Sums twice: a child that is reaped during a sum counts twice or not at all, but only in one. */
static u64 charged_time(const struct coverage_meter *meter, const struct target *target,
			bool rounds_up)
{
	u64 first_ns = charges_sum(meter, target, rounds_up);
	u64 second_ns = charges_sum(meter, target, rounds_up);

	return rounds_up ? MAX(first_ns, second_ns) : MIN(first_ns, second_ns);
}

/* Sets the meter's processes to @pids from index @first on. */
static void processes_set(struct coverage_meter *meter, const GArray *pids, u32 first)
{
	struct charged_process process = { .seen_ns = monotonic_ns() };

	g_array_set_size(meter->processes, 0);
	for (u32 i = first; i < pids->len; i++) {
		process.pid = g_array_index(pids, u32, i);
		g_array_append_val(meter->processes, process);
	}
}

/* Lists all descendants: a parent gets a reaped child's whole time, even from before a resume. */
static void processes_survey(struct coverage_meter *meter, const struct target *target)
{
	g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(u32));
	bool has_command = target->scope == SCOPE_COMMAND;
	g_autoptr(GArray) all = NULL;
	struct proc_task task;

	g_array_append_vals(roots, target->pids->data, has_command);
	array_for_each(const struct charged_process, process, meter->processes)
		if (proc_read_same_task(process->pid, process->pid, process->seen_ns, &task))
			g_array_append_vals(roots, &process->pid, 1);
	all = processes_with_descendants(roots);
	processes_set(meter, all, has_command);
}

void coverage_meter_init(struct coverage_meter *meter, const struct target *target)
{
	*meter = (struct coverage_meter){
		.processes = g_array_new(FALSE, FALSE, sizeof(struct charged_process)),
		.resumed_charged_ns = UINT64_MAX,
	};
	processes_set(meter, target->pids, target->scope == SCOPE_COMMAND);
}

void coverage_meter_deinit(struct coverage_meter *meter)
{
	g_array_unref(meter->processes);
}

/* Whether the scheduler's charges cover only what is sampled: all children, on all CPUs. */
static bool is_comparable(const struct target *target)
{
	return target->follows_children && target->cpu_count == target->present_count;
}

void coverage_meter_resume(struct coverage_meter *meter, const struct target *target, u64 since_ns,
			   bool is_held)
{
	meter->read_ns = since_ns;
	meter->resumed_charged_ns = UINT64_MAX;
	if (is_comparable(target) && (is_held || proc_is_ours())) {
		if (!is_held)
			processes_survey(meter, target);
		meter->resumed_charged_ns = charged_time(meter, target, true);
	}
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

/* Time and kernel cycles go on during an exit. How many of other events it has is not known. */
static bool runs_through_exits(const struct event *event)
{
	return event->is_time || (event_is_cycles(event) && event->in_kernel);
}

/* In a pause, at least one thread is taken to have run, and as many as on average. */
static double paused_share(u64 overrun_ns, u64 span_ns, u64 counted_ns)
{
	return MIN((double)overrun_ns / (double)MAX(MIN(span_ns, counted_ns), 1), 1);
}

void coverage_meter_read(struct coverage_meter *meter, const struct target *target,
			 const struct source *source, struct driverless_ring *rings, u32 ring_count)
{
	struct coverage_reading reading = { meter->read_ns, monotonic_ns() };
	u64 overrun_ns = MAX(overrun_until(source->overrun, reading.until_ns), meter->overrun_ns);
	u64 running_ns[EVENT_LIST_MAX] = {}, counted_before_ns = meter->counted_ns;
	const struct event_list *events = &source->events;
	double with_exits;

	meter->read_ns = reading.until_ns;
	for (u32 i = 0; i < ring_count; i++) {
		running_ns[rings[i].event] += rings[i].counts.running_ns;
		meter->counted_ns = MAX(meter->counted_ns, running_ns[rings[i].event]);
	}
	reading.paused_share =
		paused_share(overrun_ns - meter->overrun_ns, reading.until_ns - reading.since_ns,
			     meter->counted_ns - counted_before_ns);
	meter->overrun_ns = overrun_ns;
	exits_update(meter, charged_time(meter, target, false));
	with_exits = 1 + (double)meter->exits_ns / (double)MAX(meter->counted_ns, 1);
	for (u32 i = 0; i < ring_count; i++) {
		double scale = runs_through_exits(&events->events[rings[i].event]) ? with_exits : 1;

		reading.total = (u64)(scale * (double)rings[i].counts.count);
		reading.expected_samples = (u64)(scale * (double)rings[i].counts.running_ns) /
					   MAX(rings[i].interval_ns, 1);
		if (rings[i].coverage.readings && !rings[i].cpu_event->may_overlap)
			coverage_submit(&rings[i].coverage, reading);
	}
}
