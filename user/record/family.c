// SPDX-License-Identifier: GPL-2.0-only
/* Follows the forks of the whole system, to tell the target's processes from all others. */
#include "base/clock.h"
#include "record/locked_memory.h"
#include "record/perf_lane.h"
#include "record/proc.h"
#include "record/target.h"

#define RING_SIZE (256 * KIB)
#define LOCKED_DIVISOR 16
#define FOREVER UINT64_MAX

struct family {
	bool follows_children;
	GMutex lock;	  /* for the rest */
	GPtrArray *lanes; /* the forks of the whole system */
	GArray *forks;	  /* of struct perf_task */
	u64 known_ns;
	u64 loss_ns; /* for family_take_loss() */
	/* By PID. A member stays one after its exit, until a stranger gets its PID. */
	struct table from_ns;
	struct table until_ns;
	struct table seen_ns; /* a process that started later is another one */
};

static bool is_member(const struct family *family, u32 pid)
{
	return table_get(&family->until_ns, pid) == FOREVER;
}

static void member_add(struct family *family, u32 pid, u64 from_ns, u64 seen_ns)
{
	table_put(&family->seen_ns, pid, seen_ns);
	if (is_member(family, pid))
		return;
	table_put(&family->from_ns, pid, MAX(from_ns, 1));
	table_put(&family->until_ns, pid, FOREVER);
}

/* Adds @roots and their descendants, as /proc shows them. */
static void members_survey(struct family *family, GArray *roots)
{
	struct target target = { SCOPE_PROCESSES, roots,
				 .follows_children = family->follows_children };
	g_autoptr(GArray) found = target_list_processes(&target);
	struct proc_task task;

	array_for_each(const u32, pid, found)
		if (proc_read_task(*pid, *pid, &task))
			member_add(family, *pid, task.start_ns, monotonic_ns());
}

/* After forks were lost from @loss_ns on, anybody may have had the PID of a member that is gone. */
static void members_recover(struct family *family, u64 loss_ns)
{
	g_autoptr(GArray) living = g_array_new(FALSE, FALSE, sizeof(u32));

	for (size_t i = 0; i < family->until_ns.capacity; i++) {
		struct table_slot *until = &family->until_ns.slots[i];
		u32 pid = (u32)until->key;
		struct proc_task task;

		if (until->value != FOREVER)
			continue;
		if (proc_read_task(pid, pid, &task) &&
		    task.start_ns <= table_get(&family->seen_ns, pid))
			g_array_append_val(living, pid);
		else
			until->value = loss_ns;
	}
	members_survey(family, living);
	family->loss_ns = family->loss_ns ?: loss_ns;
}

/* Takes the forks up to @until_ns. Returns since when some may be missing, or FOREVER. */
static u64 forks_gather(struct perf_ring *ring, u64 since_ns, u64 until_ns, GArray *forks)
{
	u64 safe_end = ring->tail + ring->size - 2 * sizeof(struct perf_task);
	const struct perf_task *record;

	perf_ring_refresh(ring);
	if (ring->tail == ring->head)
		return FOREVER;
	while ((record = (const void *)perf_ring_next(ring))) {
		if (record->header.type == PERF_RECORD_LOST)
			continue;
		if (record->time_ns > until_ns) {
			ring->tail -= record->header.size;
			break;
		}
		if (ring->tail <= safe_end)
			since_ns = MAX(since_ns, record->time_ns);
		if (record->header.type == PERF_RECORD_FORK && record->pid != record->parent_pid)
			g_array_append_vals(forks, record, 1);
	}
	return perf_ring_release_fill(ring) + 2 * sizeof(*record) > ring->size ? since_ns : FOREVER;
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
static void forks_apply(struct family *family)
{
	u64 since_ns = family->known_ns, loss_ns = FOREVER;

	family->known_ns = monotonic_ns();
	pointers_for_each(struct perf_lane, lane, family->lanes) {
		u64 time_ns = forks_gather(&lane->ring, since_ns, family->known_ns, family->forks);

		loss_ns = MIN(loss_ns, time_ns);
	}
	g_array_sort(family->forks, fork_compare);
	array_for_each(const struct perf_task, birth, family->forks) {
		/* After a loss, the parent may be a stranger too. */
		if (birth->pid && family->follows_children && birth->time_ns <= loss_ns &&
		    is_member(family, birth->parent_pid))
			member_add(family, birth->pid, birth->time_ns, birth->time_ns);
		else if (is_member(family, birth->pid))
			table_put(&family->until_ns, birth->pid, MIN(birth->time_ns, loss_ns));
	}
	g_array_set_size(family->forks, 0);
	if (loss_ns != FOREVER)
		members_recover(family, loss_ns);
}

void family_look_up(struct family_view *view, u32 pid, u64 time_ns)
{
	struct family *family = view->family;

	g_mutex_lock(&family->lock);
	if (time_ns > family->known_ns)
		forks_apply(family);
	*view = (struct family_view){ family, pid, table_get(&family->from_ns, pid),
				      table_get(&family->until_ns, pid), family->known_ns };
	g_mutex_unlock(&family->lock);
}

u64 family_take_loss(struct family *family)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&family->lock);
	u64 loss_ns = family->loss_ns;

	family->loss_ns = 0;
	return loss_ns;
}

struct family *family_open(const struct target *target, GError **error)
{
	const struct target everybody = { .scope = SCOPE_SYSTEM };
	struct perf_event_attr attr = perf_attr_dummy(&everybody);
	struct family *family = g_new0(struct family, 1);
	u64 size = MIN(RING_SIZE, locked_ring_share(LOCKED_DIVISOR));

	family->follows_children = target->follows_children;
	family->known_ns = monotonic_ns();
	family->lanes = perf_lanes_new();
	family->forks = g_array_new(FALSE, FALSE, sizeof(struct perf_task));
	g_mutex_init(&family->lock);
	attr.disabled = 0;
	attr.task = 1;
	/* Nobody waits on these rings: the side-band sees the same forks, and asks about each. */
	if (!perf_lanes_add_everywhere(family->lanes, &attr, error) ||
	    !perf_lanes_map(family->lanes, &everybody, &size, 0, 1, error) ||
	    !perf_lanes_attach(family->lanes, &everybody, error)) {
		family_close(family);
		return NULL;
	}
	members_survey(family, target->pids);
	return family;
}

void family_close(struct family *family)
{
	g_ptr_array_unref(family->lanes);
	g_array_unref(family->forks);
	table_deinit(&family->from_ns);
	table_deinit(&family->until_ns);
	table_deinit(&family->seen_ns);
	g_mutex_clear(&family->lock);
	g_free(family);
}
