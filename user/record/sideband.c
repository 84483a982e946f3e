// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "linux/locked_memory.h"
#include "record/perf_events/cpu_event.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/pid_filter.h"
#include "record/sideband.h"

#define RING_SIZE (512 * KIB)
/* These leave most of the memory that a user can lock to the samples and the switches. */
#define USER_RING_SIZE (128 * KIB)
#define LOCKED_DIVISOR 4
#define SWITCHES_LOCKED_DIVISOR 8
#define MAX_RING_SIZE (32 * MIB)
#define LEAST_RING_SIZE (32 * KIB)
#define MAX_RECORD_SIZE (PATH_MAX + 256)
/* The least time between two wake-ups, so that a busy target does not cause one for each record. */
#define GATHER_US 1000
/* Surveys take at most 1/N of the time: one N after new threads, another while all is quiet. */
#define SURVEY_DIVISOR 10
#define QUIET_SURVEY_DIVISOR 100
#define QUIET_SURVEY_NS NS_PER_S

struct sideband {
	struct target target;
	struct task_tracker *tracker;
	struct loop *loop;
	GPtrArray *cpu_events;
	struct pid_filter_view view;
	u64 drained_ns;
	_Atomic u64 passed_ns;
	u64 gap_end_ns;
	u64 ring_size;
	bool was_full;
	s64 thread_count;
	u32 launched_pid; /* see sideband_expect_exec() */
	u64 launched_ns;
	struct table unsure; /* processes that may have mappings that were not seen */
	u64 surveyed_ns;
	u64 survey_cost_ns;
};

static void task_add(struct sideband *sideband, enum record_type type, struct record_task task)
{
	task_tracker_add(sideband->tracker, &(struct record){ .type = type, .task = task }, NULL);
}

static void record_take(struct sideband *sideband, struct perf_sideband *parsed)
{
	struct record *record = &parsed->record;
	struct record_task *task = &record->task;
	u32 pid = record->type == RECORD_MAPPING ? record->mapping.pid : task->pid;
	/* Judge a fork by the parent: the filter may not have read of the child yet. */
	u32 owner = record->type == RECORD_FORK ? task->parent_pid : pid;

	/* Asking about every record also keeps the filter's own rings empty. */
	if (pid_filter_rejects(&sideband->view, owner, record->time_ns))
		return;
	/* A task of another namespace has no PID, and nor has a dying one. */
	if (!pid || pid == UINT32_MAX)
		return;
	sideband->thread_count += (record->type == RECORD_FORK) - (record->type == RECORD_EXIT);
	if (record->type == RECORD_EXEC && pid == sideband->launched_pid) {
		task->time_ns = MIN(task->time_ns, sideband->launched_ns);
		sideband->launched_pid = 0;
	}
	/* The owner differs from the PID only in the fork of a child process. */
	if (sideband->target.follows_children || owner == pid)
		task_tracker_add(sideband->tracker, record, &parsed->claim);
}

static void gap_add(struct sideband *sideband, u64 since_ns)
{
	sideband->gap_end_ns = monotonic_ns();
	task_tracker_add(
		sideband->tracker,
		&(struct record){ .type = RECORD_GAP, .gap = { since_ns, sideband->gap_end_ns } },
		NULL);
}

/*
 * The kernel tells of a loss only with the next record, by when a wrong name may be on the disk.
 * So any time in which the ring had too little room for the longest record counts as a gap.
 */
static void cpu_event_drain(struct sideband *sideband, struct cpu_event *cpu_event)
{
	struct perf_ring *ring = &cpu_event->ring;
	u64 safe_end = ring->tail + ring->size - MAX_RECORD_SIZE;
	u64 safe_ns = sideband->drained_ns;
	const struct perf_event_header *header;

	cpu_event_refresh(cpu_event);
	if (ring->tail == ring->head)
		return;
	while ((header = perf_ring_next(ring))) {
		struct perf_ids ids = perf_trailer_parse(&cpu_event->attr, perf_record_of(header));
		struct perf_sideband parsed = perf_sideband_parse(
			perf_record_without_build_id(perf_record_of(header)), ids.time_ns);
		bool is_loss = parsed.record.type == RECORD_LOSS;

		if (ring->tail <= safe_end)
			safe_ns = MAX(safe_ns, ids.time_ns);
		/* The forwarder puts the start of a loss in place of the ID. */
		if (is_loss && cpu_event->forwarded.event)
			gap_add(sideband, parsed.id);
		else if (!is_loss && !cpu_event_repeats(cpu_event, ids.tid, ids.id, ids.time_ns))
			record_take(sideband, &parsed);
	}
	if (perf_ring_release(ring) + MAX_RECORD_SIZE > ring->size) {
		sideband->was_full = true;
		gap_add(sideband, safe_ns);
	}
}

/* Adds, from /proc, the records that were missed before the thread had its events. */
static void late_thread_take(struct sideband *sideband, const struct late_thread *late)
{
	struct record_task task = { late->time_ns, late->pid, late->tid, late->task.name };

	if (late->has_ended) {
		task.time_ns = monotonic_ns();
		task_add(sideband, RECORD_EXIT, task);
	} else if (late->pid == late->tid && !late->was_announced) {
		task_tracker_read_process(sideband->tracker, late->pid);
	} else if (late->pid == late->tid && late->task.has_execed) {
		task_add(sideband, RECORD_EXEC, task);
		task_tracker_read_mappings(sideband->tracker, late->pid, late->tid, late->time_ns);
	} else {
		task_add(sideband, RECORD_NAME, task);
		table_put(&sideband->unsure, late->pid, true);
	}
}

static void late_threads_take(struct sideband *sideband)
{
	struct forwarder *forwarder = sideband->target.forwarder;
	struct late_thread *late;

	for (; forwarder && (late = forwarder_take_late_thread(forwarder)); g_free(late))
		late_thread_take(sideband, late);
}

u64 sideband_survey_deadline(const struct sideband *sideband)
{
	const struct forwarder *forwarder = sideband->target.forwarder;

	if (!forwarder)
		return UINT64_MAX;
	if (forwarder_needs_survey(forwarder))
		return sideband->surveyed_ns + SURVEY_DIVISOR * sideband->survey_cost_ns;
	/* A listing of /proc can skip a thread while others come and go. */
	return sideband->surveyed_ns +
	       MAX(QUIET_SURVEY_DIVISOR * sideband->survey_cost_ns, QUIET_SURVEY_NS);
}

void sideband_survey(struct sideband *sideband)
{
	u64 start_ns = monotonic_ns();

	if (start_ns < sideband_survey_deadline(sideband))
		return;
	forwarder_survey(sideband->target.forwarder);
	late_threads_take(sideband);
	sideband->surveyed_ns = start_ns;
	sideband->survey_cost_ns = monotonic_ns() - start_ns;
}

void sideband_reread_mappings(struct sideband *sideband)
{
	for (size_t i = 0; i < sideband->unsure.capacity; i++) {
		u32 pid = (u32)sideband->unsure.slots[i].key;

		if (sideband->unsure.slots[i].value)
			task_tracker_read_mappings(sideband->tracker, pid, pid, monotonic_ns());
	}
	table_clear(&sideband->unsure);
}

/* The rings have by now every record that is older than the result. */
static u64 arrival_ns(const struct sideband *sideband, u64 now_ns)
{
	const struct forwarder *forwarder = sideband->target.forwarder;

	return forwarder ? MIN(now_ns, forwarder_done_ns(forwarder)) : now_ns;
}

u64 sideband_passed_ns(const struct sideband *sideband)
{
	return sideband->passed_ns;
}

u64 sideband_quiet_ns(const struct sideband *sideband)
{
	u64 until_ns = arrival_ns(sideband, monotonic_ns());

	pointers_for_each(const struct cpu_event, cpu_event, sideband->cpu_events)
		if (!perf_ring_is_empty(&cpu_event->ring))
			return sideband->passed_ns;
	return until_ns;
}

void sideband_drain(struct sideband *sideband)
{
	struct pid_filter *filter = sideband->target.pid_filter;
	u64 now_ns = monotonic_ns(), until_ns = arrival_ns(sideband, now_ns), loss_ns;

	pointers_for_each(struct cpu_event, cpu_event, sideband->cpu_events)
		cpu_event_drain(sideband, cpu_event);
	loss_ns = filter ? pid_filter_take_loss(filter) : 0;
	if (loss_ns)
		gap_add(sideband, loss_ns);
	late_threads_take(sideband);
	sideband->drained_ns = now_ns;
	sideband->passed_ns = until_ns;
}

static bool has_records(const struct sideband *sideband)
{
	pointers_for_each(struct cpu_event, cpu_event, sideband->cpu_events) {
		cpu_event_refresh(cpu_event);
		if (cpu_event->ring.tail != cpu_event->ring.head)
			return true;
	}
	return false;
}

static void ring_ready(void *context)
{
	struct sideband *sideband = context;

	if (!has_records(sideband))
		return;
	if (monotonic_ns() - sideband->drained_ns < GATHER_US * NS_PER_US)
		g_usleep(GATHER_US);
	sideband_drain(sideband);
}

static bool events_add(struct sideband *sideband, GError **error)
{
	const struct target *target = &sideband->target;
	struct perf_event_attr attr = perf_attr_dummy(target);
	int errnum;

	attr.disabled = attr.enable_on_exec = target->scope == SCOPE_COMMAND;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
	attr.sample_id_all = 1;
	/* Not build_id, which would spoil the records of every other profiler. */
	attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
	errnum = perf_attr_try(&attr, target, (u32)sched_getcpu());
	if (errnum)
		return fail_perf(error, errnum, target);
	cpu_events_add_everywhere(sideband->cpu_events, &attr, target);
	return true;
}

u64 sideband_ring_size_with(const struct source_request *request, u64 buffer_size)
{
	u32 divisor =
		request->settings->context_switches ? SWITCHES_LOCKED_DIVISOR : LOCKED_DIVISOR;
	u32 cpus = request->target->present_count;
	u64 size = geteuid() ? USER_RING_SIZE : RING_SIZE;

	if (request->target->forwarder)
		return RING_SIZE;
	/* It grows with --buffer-size only if that leaves the samples' rings their memory. */
	if (buffer_size > size && buffer_size <= locked_ring_share(cpus, divisor / 2))
		size = MIN((u64)1 << (g_bit_storage(buffer_size) - 1), MAX_RING_SIZE);
	return MIN(size, locked_ring_share(cpus, divisor));
}

struct sideband *sideband_open(const struct source_request *request, struct task_tracker *tracker,
			       struct loop *loop, GError **error)
{
	const struct target *target = request->target;
	struct sideband *sideband = g_new(struct sideband, 1);

	*sideband = (struct sideband){
		.target = *target,
		.tracker = tracker,
		.loop = loop,
		.cpu_events = cpu_events_new(),
		.view.filter = target->pid_filter,
		.drained_ns = monotonic_ns(),
		.ring_size = sideband_ring_size_with(request, request->settings->buffer_size),
		.thread_count = (s64)target_count_threads(target),
	};
	/* A task brings its mappings along when it joins a cgroup. */
	if (target->scope == SCOPE_CGROUP)
		sideband->target.scope = SCOPE_SYSTEM;
	if (!events_add(sideband, error) ||
	    !cpu_events_map(sideband->cpu_events, target, &sideband->ring_size, LEAST_RING_SIZE, 0,
			    error) ||
	    !cpu_events_attach(sideband->cpu_events, &sideband->target, error)) {
		sideband_close(sideband);
		return NULL;
	}
	pointers_for_each(struct cpu_event, cpu_event, sideband->cpu_events)
		loop_watch(loop, cpu_event->ring_fd, ring_ready, sideband);
	return sideband;
}

void sideband_close(struct sideband *sideband)
{
	pointers_for_each(struct cpu_event, cpu_event, sideband->cpu_events)
		loop_unwatch(sideband->loop, cpu_event->ring_fd);
	g_ptr_array_unref(sideband->cpu_events);
	table_deinit(&sideband->unsure);
	g_free(sideband);
}

bool sideband_add_command(struct sideband *sideband, u32 pid, GError **error)
{
	sideband_drain(sideband);
	return cpu_events_move(sideband->cpu_events, pid, true, error);
}

bool sideband_rejoin(struct sideband *sideband, const struct cpu_list *cpus, u64 since_ns,
		     GError **error)
{
	const struct target *target = &sideband->target;

	if (!cpu_events_rejoin(sideband->cpu_events, target, cpus, error) ||
	    (target->pid_filter && !pid_filter_rejoin(target->pid_filter, cpus, error)))
		return false;
	if (!perf_follows_tasks(target))
		gap_add(sideband, since_ns);
	return true;
}

u64 sideband_thread_count(const struct sideband *sideband)
{
	return (u64)MAX(sideband->thread_count, 0);
}

void sideband_expect_exec(struct sideband *sideband, u32 pid, u64 time_ns)
{
	sideband->launched_pid = pid;
	sideband->launched_ns = time_ns;
}

u64 sideband_ring_size(const struct sideband *sideband)
{
	return sideband->ring_size;
}

bool sideband_was_full(const struct sideband *sideband)
{
	return sideband->was_full;
}

u64 sideband_gap_end(const struct sideband *sideband)
{
	return sideband->gap_end_ns;
}
