// SPDX-License-Identifier: GPL-2.0-only
/* Follows the forks of the whole system, to tell the target's processes from all others. */
#include "base/clock.h"
#include "linux/locked_memory.h"
#include "linux/proc.h"
#include "record/perf_events/perf_cpu_event.h"
#include "record/perf_events/roster.h"
#include "record/target.h"

#define RING_SIZE (256 * KIB)
#define LOCKED_DIVISOR 16
#define FOREVER ROSTER_FOREVER
#define WAKE_DIVISOR 4
/* Of a fork, an exit or a name, and of the record of a loss before it. */
#define MAX_RECORDS_SIZE 128

static const struct target everybody = { .scope = SCOPE_SYSTEM };

struct pid_filter {
	bool follows_children;
	bool has_proc;	       /* /proc may be that of another PID namespace */
	GMutex lock;	       /* for the rest */
	GPtrArray *cpu_events; /* the forks of the whole system */
	GArray *forks;	       /* of struct perf_task; an exec is one with its PID alone */
	u32 held_pid;
	u64 known_ns;
	u64 loss_ns; /* for family_take_loss() */
	struct roster roster;
};

/* Adds @roots and their descendants, as /proc shows them. */
static void members_survey(struct pid_filter *family, GArray *roots)
{
	struct target target = { SCOPE_PROCESSES, roots,
				 .follows_children = family->follows_children };
	g_autoptr(GArray) found = target_list_processes(&target);
	struct proc_task task;

	array_for_each(const u32, pid, found)
		if (proc_read_task(*pid, *pid, &task))
			roster_add(&family->roster, *pid, task.start_ns, monotonic_ns());
}

static bool member_runs(const struct pid_filter *family, u32 pid)
{
	struct proc_task task;

	if (!family->has_proc)
		return !process_has_ended(pid);
	return proc_read_task(pid, pid, &task) &&
	       task.start_ns <= table_get(&family->roster.seen_ns, pid);
}

/* The members that still run. The others leave at @gone_ns. */
static GArray *members_list_living(struct pid_filter *family, u64 gone_ns)
{
	GArray *living = g_array_new(FALSE, FALSE, sizeof(u32));

	for (size_t i = 0; i < family->roster.until_ns.capacity; i++) {
		struct table_slot *until = &family->roster.until_ns.slots[i];
		u32 pid = (u32)until->key;

		if (until->value != FOREVER)
			continue;
		if (member_runs(family, pid))
			g_array_append_val(living, pid);
		else
			until->value = gone_ns;
	}
	return living;
}

/* After forks were missed from @loss_ns on, anybody may have had the PID of a member that is gone.
 */
static void members_recover(struct pid_filter *family, u64 loss_ns)
{
	g_autoptr(GArray) living = NULL;
	struct proc_task held;

	if (family->held_pid &&
	    (!family->has_proc ||
	     (proc_read_task(family->held_pid, family->held_pid, &held) && held.has_execed))) {
		roster_add(&family->roster, family->held_pid, loss_ns, monotonic_ns());
		family->held_pid = 0;
	}
	living = members_list_living(family, loss_ns);
	if (family->has_proc)
		members_survey(family, living);
}

static u64 record_time(const struct perf_event_header *header)
{
	return ((const u64 *)((const u8 *)header + header->size))[-1];
}

static void record_gather(struct pid_filter *family, const struct perf_event_header *header)
{
	const struct perf_task *task = (const void *)header;

	if (header->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
		g_array_append_vals(family->forks, task, 1);
	} else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC &&
		   task->pid && task->pid == family->held_pid) {
		struct perf_task exec = { *header, task->pid, .time_ns = record_time(header) };

		g_array_append_val(family->forks, exec);
	}
}

/* Takes the forks up to what is known. Returns since when some may be missing, or FOREVER. */
static u64 forks_gather(struct pid_filter *family, struct perf_ring *ring, u64 since_ns)
{
	u64 safe_end = ring->tail + ring->size - MAX_RECORDS_SIZE;
	const struct perf_event_header *header;

	perf_ring_refresh(ring);
	if (ring->tail == ring->head)
		return FOREVER;
	while ((header = perf_ring_next(ring))) {
		if (header->type == PERF_RECORD_LOST)
			continue;
		if (record_time(header) > family->known_ns) {
			ring->tail -= header->size;
			break;
		}
		if (ring->tail <= safe_end)
			since_ns = MAX(since_ns, record_time(header));
		record_gather(family, header);
	}
	return perf_ring_release_fill(ring) + MAX_RECORDS_SIZE > ring->size ? since_ns : FOREVER;
}

static int fork_compare(const void *a, const void *b)
{
	return COMPARE(((const struct perf_task *)a)->time_ns,
		       ((const struct perf_task *)b)->time_ns);
}

/*
 * The kernel writes a fork before the child first runs. So whoever has run by now has its fork in
 * a ring, with those of all its ancestors. Later forks wait, since their parents' may be missed.
 */
static void forks_apply(struct pid_filter *family)
{
	u64 since_ns = family->known_ns, loss_ns = FOREVER;

	family->known_ns = monotonic_ns();
	pointers_for_each(struct perf_cpu_event, cpu_event, family->cpu_events) {
		u64 time_ns = forks_gather(family, &cpu_event->ring, since_ns);

		loss_ns = MIN(loss_ns, time_ns);
	}
	g_array_sort(family->forks, fork_compare);
	array_for_each(const struct perf_task, birth, family->forks) {
		if (birth->header.type == PERF_RECORD_COMM) {
			roster_add(&family->roster, birth->pid, birth->time_ns, birth->time_ns);
			family->held_pid = 0;
			continue;
		}
		/* After a loss, the parent may be a stranger too. */
		if (birth->pid && family->follows_children && birth->time_ns <= loss_ns &&
		    roster_has(&family->roster, birth->parent_pid))
			roster_add(&family->roster, birth->pid, birth->time_ns, birth->time_ns);
		else if (roster_has(&family->roster, birth->pid))
			table_put(&family->roster.until_ns, birth->pid,
				  MIN(birth->time_ns, loss_ns));
	}
	g_array_set_size(family->forks, 0);
	roster_sweep(&family->roster, family->known_ns);
	if (loss_ns == FOREVER)
		return;
	members_recover(family, loss_ns);
	family->loss_ns = family->loss_ns ?: loss_ns;
}

const GPtrArray *family_cpu_events(const struct pid_filter *family)
{
	return family->cpu_events;
}

void family_catch_up(struct pid_filter *family)
{
	g_mutex_lock(&family->lock);
	forks_apply(family);
	g_mutex_unlock(&family->lock);
}

void family_await_exec(struct pid_filter *family, u32 pid)
{
	g_mutex_lock(&family->lock);
	/* The exec of the run before may be unread yet. */
	forks_apply(family);
	family->held_pid = pid;
	g_mutex_unlock(&family->lock);
}

bool family_rejoin(struct pid_filter *family, const struct cpu_list *cpus, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&family->lock);

	if (!perf_cpu_events_rejoin(family->cpu_events, &everybody, cpus, error))
		return false;
	forks_apply(family);
	members_recover(family, family->known_ns);
	return true;
}

void family_look_up(struct family_view *view, u32 pid, u64 time_ns)
{
	struct pid_filter *family = view->family;

	g_mutex_lock(&family->lock);
	if (time_ns > family->known_ns)
		forks_apply(family);
	*view = (struct family_view){ family, pid, table_get(&family->roster.from_ns, pid),
				      table_get(&family->roster.until_ns, pid), family->known_ns };
	g_mutex_unlock(&family->lock);
}

u64 family_take_loss(struct pid_filter *family)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&family->lock);
	u64 loss_ns = family->loss_ns;

	family->loss_ns = 0;
	return loss_ns;
}

struct pid_filter *family_open(const struct target *target, GError **error)
{
	struct perf_event_attr attr = perf_attr_dummy(&everybody);
	struct pid_filter *family = g_new0(struct pid_filter, 1);
	u64 size = MIN(RING_SIZE, locked_ring_share(LOCKED_DIVISOR));

	family->follows_children = target->follows_children;
	family->has_proc = proc_is_ours();
	family->known_ns = monotonic_ns();
	family->cpu_events = perf_cpu_events_new();
	family->forks = g_array_new(FALSE, FALSE, sizeof(struct perf_task));
	g_mutex_init(&family->lock);
	attr.disabled = 0;
	attr.task = attr.sample_id_all = 1;
	attr.comm = attr.comm_exec = target->scope == SCOPE_COMMAND;
	attr.sample_type = PERF_SAMPLE_TIME;
	if (!perf_cpu_events_add_everywhere(family->cpu_events, &attr, error) ||
	    !perf_cpu_events_map(family->cpu_events, &everybody, &size, 0, WAKE_DIVISOR, error) ||
	    !perf_cpu_events_attach(family->cpu_events, &everybody, error)) {
		family_close(family);
		return NULL;
	}
	if (target->scope == SCOPE_COMMAND)
		family->held_pid = g_array_index(target->pids, u32, 0);
	else
		members_survey(family, target->pids);
	return family;
}

void family_close(struct pid_filter *family)
{
	g_ptr_array_unref(family->cpu_events);
	g_array_unref(family->forks);
	roster_deinit(&family->roster);
	g_mutex_clear(&family->lock);
	g_free(family);
}
