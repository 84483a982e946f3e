// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <unistd.h>

#include "base/error.h"
#include "linux/locked_memory.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/attach_mode.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/pid_filter.h"

/* Beyond this, opening and closing take seconds, and the kernel's memory hundreds of megabytes. */
#define MAX_INHERITED_EVENTS 100000
#define OTHER_FILES 32
/* Holds two samples with the innermost frames of their stacks. */
#define USEFUL_RING_SIZE (16 * KIB)
#define MAX_RING_SIZE (256 * KIB)

/* What a recording will open, if its source is driverless. */
struct demand {
	u64 threads;
	u64 cpus;	/* present */
	u64 events;	/* on each thread */
	u64 cpu_events; /* the events of each thread, times the CPUs that each is on */
	u64 clocks;	/* of @cpu_events, those that only detect multiplexing */
};

static struct demand demand_find(const struct target *target, const struct source_request *request)
{
	const struct record_settings *settings = request->settings;
	u64 sampled = settings->metrics ? settings->metrics->events.count : request->events.count;
	bool sees_kernel =
		rights_are_privileged() || proc_read_setting("perf_event_paranoid", 2) < 2;
	u64 everywhere = 1 + (settings->context_switches ? 1 + sees_kernel : 0);
	struct demand demand = { .threads = target_count_threads(target),
				 .cpus = target->present_count,
				 .events = sampled + everywhere };

	demand.clocks = processor_has_perf_pmu() ? target->cpu_count : 0;
	demand.cpu_events = everywhere * demand.cpus + sampled * target->cpu_count + demand.clocks;
	return demand;
}

static u64 inherited_files(const struct demand *demand)
{
	return (demand->threads + 1) * demand->cpu_events + OTHER_FILES;
}

static u64 forwarded_files(const struct demand *demand)
{
	return demand->threads * demand->events + demand->cpu_events + OTHER_FILES;
}

/* A size that leaves room for 3 times more threads if it can, else an eighth. 0 if none fits. */
static u64 thread_ring_size(const struct demand *demand)
{
	u64 roomy = MIN(locked_ring_size(4 * demand->threads), MAX_RING_SIZE);
	u64 tight = locked_ring_size(demand->threads + demand->threads / 8);

	if (demand->threads * locked_ring_cost(tight) > locked_memory_limit())
		return 0;
	return MAX(roomy, MIN(tight, MAX(USEFUL_RING_SIZE, (u64)getpagesize())));
}

static bool fail_files(GError **error, const struct demand *demand, u64 files)
{
	/* Twice as many, for the files that blip keeps in reserve and for new threads. */
	g_autofree char *raise = g_strdup_printf("raise the hard ulimit -n to %" PRIu64, 2 * files);

	return fail_advising(error, REMEDIES(remedy_sudo(), remedy_perfmon(), { raise, true }),
			     "%" PRIu64 " threads on %" PRIu64 " CPUs need %" PRIu64 " open files",
			     demand->threads, demand->cpus, files);
}

static bool fail_memory(GError **error, const struct demand *demand)
{
	u64 size = MAX(USEFUL_RING_SIZE, (u64)getpagesize());
	u64 wanted = (demand->threads + demand->threads / 4) * locked_ring_cost(size);
	g_autofree char *advice = locked_memory_advice(wanted - locked_memory_limit());

	return fail(error,
		    "%" PRIu64 " threads on %" PRIu64 " CPUs need either %" PRIu64
		    " open files or a locked ring each; %s",
		    demand->threads, demand->cpus, inherited_files(demand), advice);
}

/* For a user who may not sample everybody. */
static bool unprivileged_choose(struct target *target, struct demand *demand, u64 file_limit,
				GError **error)
{
	struct perf_event_attr attr = perf_attr_dummy(target);
	u64 ring_size = thread_ring_size(demand);
	int errnum = perf_attr_try(&attr, target, (u32)sched_getcpu());
	bool counts_lost = perf_attr_count_lost(&attr, target, (u32)sched_getcpu());

	if (errnum)
		return fail_perf(error, errnum, target);
	/* Without clocks, the time on CPUs that are not sampled would pass for multiplexing. */
	if (inherited_files(demand) > file_limit && target->cpu_count == demand->cpus) {
		target->lacks_files = true;
		demand->cpu_events -= demand->clocks;
	}
	if (inherited_files(demand) <= file_limit && (ring_size < USEFUL_RING_SIZE || !counts_lost))
		return true;
	if (!counts_lost)
		return fail_files(error, demand, inherited_files(demand));
	if (forwarded_files(demand) > file_limit)
		return fail_files(error, demand,
				  ring_size ? forwarded_files(demand) : inherited_files(demand));
	if (!ring_size)
		return fail_memory(error, demand);
	target->forwarder = forwarder_new(target, ring_size, file_limit);
	return true;
}

bool attach_mode_choose(struct target *target, const struct source_request *request, GError **error)
{
	u64 file_limit = proc_own_limit(RLIMIT_NOFILE);
	struct demand demand;

	if (target->scope != SCOPE_PROCESSES)
		return true;
	demand = demand_find(target, request);
	if (inherited_files(&demand) <= MIN(file_limit, MAX_INHERITED_EVENTS))
		return true;
	if (perf_may_sample_everybody()) {
		target->pid_filter = pid_filter_open(target, error);
		return target->pid_filter;
	}
	if (!unprivileged_choose(target, &demand, file_limit, error))
		return false;
	if (target->forwarder)
		notice(request->notices,
		       "with %" PRIu64 " threads on %" PRIu64
		       " CPUs, each thread gets a ring, and a "
		       "new one is followed from a moment after its start; CAP_PERFMON avoids that",
		       demand.threads, demand.cpus);
	return true;
}

void attach_mode_close(struct target *target)
{
	g_clear_pointer(&target->pid_filter, pid_filter_close);
	g_clear_pointer(&target->forwarder, forwarder_free);
}
