// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "linux/locked_memory.h"
#include "linux/proc.h"
#include "record/perf_events/cpu_event.h"
#include "record/perf_events/pid_filter.h"
#include "record/perf_events/pid_history.h"

#define RING_SIZE (256 * KIB)
#define LOCKED_DIVISOR 16
#define FOREVER PID_HISTORY_FOREVER
#define WAKE_DIVISOR 4
/* The most room that a fork, an exit or a name takes, with a LOST record before it. */
#define MAX_RECORDS_SIZE 128

/* A fork of a new process, or the exec of the held one. */
struct birth {
	u64 time_ns;
	u32 pid;
	u32 parent_pid;
	bool is_exec;
};

struct pid_filter {
	bool follows_children;
	bool has_proc;	       /* /proc may be that of another PID namespace */
	GMutex lock;	       /* for the rest */
	GPtrArray *cpu_events; /* the forks of the whole system */
	GArray *forks;	       /* of struct birth */
	u32 held_pid;
	u64 known_ns;
	u64 loss_ns; /* for pid_filter_take_loss() */
	struct pid_history history;
};

/* Adds @roots and their descendants, as /proc shows them. */
static void members_survey(struct pid_filter *filter, GArray *roots)
{
	struct target target = { SCOPE_PROCESSES, roots,
				 .follows_children = filter->follows_children };
	g_autoptr(GArray) found = target_list_processes(&target);
	struct proc_task task;

	array_for_each(const u32, pid, found)
		if (proc_read_task(*pid, *pid, &task))
			pid_history_add(&filter->history, *pid, task.start_ns, monotonic_ns());
}

static bool member_runs(const struct pid_filter *filter, u32 pid)
{
	struct proc_task task;

	if (!filter->has_proc)
		return !process_has_ended(pid);
	return proc_read_same_task(pid, pid, table_get(&filter->history.seen_ns, pid), &task);
}

/* The members that still run. The others leave at @gone_ns. */
static GArray *members_list_living(struct pid_filter *filter, u64 gone_ns)
{
	GArray *living = g_array_new(FALSE, FALSE, sizeof(u32));

	for (size_t i = 0; i < filter->history.until_ns.capacity; i++) {
		struct table_slot *until = &filter->history.until_ns.slots[i];
		u32 pid = (u32)until->key;

		if (until->value != FOREVER)
			continue;
		if (member_runs(filter, pid))
			g_array_append_val(living, pid);
		else
			until->value = gone_ns;
	}
	return living;
}

/*
 * Rebuilds the members from /proc after forks were lost. A member that is gone leaves at @loss_ns,
 * since anybody may have had its PID from then on.
 */
static void members_recover(struct pid_filter *filter, u64 loss_ns)
{
	g_autoptr(GArray) living = NULL;
	struct proc_task held;

	if (filter->held_pid &&
	    (!filter->has_proc ||
	     (proc_read_task(filter->held_pid, filter->held_pid, &held) && held.has_execed))) {
		pid_history_add(&filter->history, filter->held_pid, loss_ns, monotonic_ns());
		filter->held_pid = 0;
	}
	living = members_list_living(filter, loss_ns);
	if (filter->has_proc)
		members_survey(filter, living);
}

static void record_gather(struct pid_filter *filter, const struct record *record)
{
	const struct record_task *task = &record->task;
	struct birth birth = { task->time_ns, task->pid, task->parent_pid,
			       record->type == RECORD_EXEC };

	if (birth.is_exec ? task->pid && task->pid == filter->held_pid :
			    record->type == RECORD_FORK && task->pid != task->parent_pid)
		g_array_append_val(filter->forks, birth);
}

/* Gathers the forks up to known_ns. Returns since when some may be missing, or FOREVER. */
static u64 forks_gather(struct pid_filter *filter, struct cpu_event *cpu_event, u64 since_ns)
{
	struct perf_ring *ring = &cpu_event->ring;
	u64 safe_end = ring->tail + ring->size - MAX_RECORDS_SIZE;
	const struct perf_event_header *header;

	perf_ring_refresh(ring);
	if (ring->tail == ring->head)
		return FOREVER;
	while ((header = perf_ring_next(ring))) {
		struct perf_record record = perf_record_of(header);
		u64 time_ns = perf_trailer_parse(&cpu_event->attr, record).time_ns;
		struct perf_sideband parsed = perf_sideband_parse(record, time_ns);

		if (header->type == PERF_RECORD_LOST)
			continue;
		if (time_ns > filter->known_ns) {
			ring->tail -= header->size;
			break;
		}
		if (ring->tail <= safe_end)
			since_ns = MAX(since_ns, time_ns);
		record_gather(filter, &parsed.record);
	}
	return perf_ring_release(ring) + MAX_RECORDS_SIZE > ring->size ? since_ns : FOREVER;
}

static int fork_compare(const void *a, const void *b)
{
	return COMPARE(((const struct birth *)a)->time_ns, ((const struct birth *)b)->time_ns);
}

/*
 * The kernel writes a fork before the child first runs. So whoever has run by now has its fork in
 * a ring, with those of all its ancestors. Later forks wait, since their parents' may be missed.
 */
static void forks_apply(struct pid_filter *filter)
{
	u64 since_ns = filter->known_ns, loss_ns = FOREVER;

	filter->known_ns = monotonic_ns();
	pointers_for_each(struct cpu_event, cpu_event, filter->cpu_events) {
		u64 time_ns = forks_gather(filter, cpu_event, since_ns);

		loss_ns = MIN(loss_ns, time_ns);
	}
	g_array_sort(filter->forks, fork_compare);
	array_for_each(const struct birth, birth, filter->forks) {
		if (birth->is_exec) {
			pid_history_add(&filter->history, birth->pid, birth->time_ns,
					birth->time_ns);
			filter->held_pid = 0;
			continue;
		}
		/* After a loss, the parent's PID may be another process's by now. */
		if (birth->pid && filter->follows_children && birth->time_ns <= loss_ns &&
		    pid_history_has(&filter->history, birth->parent_pid))
			pid_history_add(&filter->history, birth->pid, birth->time_ns,
					birth->time_ns);
		else if (pid_history_has(&filter->history, birth->pid))
			table_put(&filter->history.until_ns, birth->pid,
				  MIN(birth->time_ns, loss_ns));
	}
	g_array_set_size(filter->forks, 0);
	pid_history_sweep(&filter->history, filter->known_ns);
	if (loss_ns == FOREVER)
		return;
	members_recover(filter, loss_ns);
	filter->loss_ns = filter->loss_ns ?: loss_ns;
}

const GPtrArray *pid_filter_cpu_events(const struct pid_filter *filter)
{
	return filter->cpu_events;
}

void pid_filter_catch_up(struct pid_filter *filter)
{
	g_mutex_lock(&filter->lock);
	forks_apply(filter);
	g_mutex_unlock(&filter->lock);
}

void pid_filter_await_exec(struct pid_filter *filter, u32 pid)
{
	g_mutex_lock(&filter->lock);
	/* The exec of the run before may be unread yet. */
	forks_apply(filter);
	filter->held_pid = pid;
	g_mutex_unlock(&filter->lock);
}

bool pid_filter_rejoin(struct pid_filter *filter, const struct cpu_list *cpus, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&filter->lock);

	if (!cpu_events_rejoin(filter->cpu_events, &everybody, cpus, error))
		return false;
	forks_apply(filter);
	members_recover(filter, filter->known_ns);
	return true;
}

void pid_filter_look_up(struct pid_filter_view *view, u32 pid, u64 time_ns)
{
	struct pid_filter *filter = view->filter;

	g_mutex_lock(&filter->lock);
	if (time_ns > filter->known_ns)
		forks_apply(filter);
	*view = (struct pid_filter_view){ filter, pid, table_get(&filter->history.from_ns, pid),
					  table_get(&filter->history.until_ns, pid),
					  filter->known_ns };
	g_mutex_unlock(&filter->lock);
}

u64 pid_filter_take_loss(struct pid_filter *filter)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&filter->lock);
	u64 loss_ns = filter->loss_ns;

	filter->loss_ns = 0;
	return loss_ns;
}

struct pid_filter *pid_filter_open(const struct target *target, GError **error)
{
	struct perf_event_attr attr = perf_attr_dummy(&everybody);
	struct pid_filter *filter = g_new0(struct pid_filter, 1);
	u64 size = MIN(RING_SIZE, locked_ring_share(target->present_count, LOCKED_DIVISOR));

	filter->follows_children = target->follows_children;
	filter->has_proc = proc_is_ours();
	filter->known_ns = monotonic_ns();
	filter->cpu_events = cpu_events_new();
	filter->forks = g_array_new(FALSE, FALSE, sizeof(struct birth));
	g_mutex_init(&filter->lock);
	attr.disabled = 0;
	attr.task = attr.sample_id_all = 1;
	attr.comm = attr.comm_exec = target->scope == SCOPE_COMMAND;
	attr.sample_type = PERF_SAMPLE_TIME;
	cpu_events_add_everywhere(filter->cpu_events, &attr, target);
	if (!cpu_events_map(filter->cpu_events, &everybody, &size, 0, WAKE_DIVISOR, error) ||
	    !cpu_events_attach(filter->cpu_events, &everybody, error)) {
		pid_filter_close(filter);
		return NULL;
	}
	if (target->scope == SCOPE_COMMAND)
		filter->held_pid = g_array_index(target->pids, u32, 0);
	else
		members_survey(filter, target->pids);
	return filter;
}

void pid_filter_close(struct pid_filter *filter)
{
	g_ptr_array_unref(filter->cpu_events);
	g_array_unref(filter->forks);
	pid_history_deinit(&filter->history);
	g_mutex_clear(&filter->lock);
	g_free(filter);
}
