// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/wait_groups.h"

#define NAMED_WAKERS 2
/* Beside the heaviest waker of a group, another is named only from this share of its time. */
#define LEAST_WAKER_SHARE 0.05

/* The wakers of one group that have one name. */
struct party {
	const char *name;
	u32 count;
	u64 time_ns;
};

static const char each_other[] = "each other";

u32 wait_group_id(struct wait_grouper *grouper, const struct thread_entry *thread,
		  enum wait_kind kind, u32 stack)
{
	u64 key[] = { table_get(&grouper->text_ids, stack), (uintptr_t)thread->name,
		      thread->is_idle, kind };

	if (!key[0]) {
		g_autofree char *text = wait_callers_describe(grouper->names, stack);

		key[0] = interner_add_text(&grouper->texts, text) + 1;
		table_put(&grouper->text_ids, stack, key[0]);
	}
	return interner_add(&grouper->ids, key, sizeof(key));
}

const char *wait_group_text(const struct wait_grouper *grouper, u32 stack)
{
	return interner_text(&grouper->texts, (u32)table_get(&grouper->text_ids, stack) - 1);
}

void wait_grouper_deinit(struct wait_grouper *grouper)
{
	table_deinit(&grouper->text_ids);
	interner_deinit(&grouper->texts);
	interner_deinit(&grouper->ids);
}

static void counted_append(GString *text, const char *name, u64 count)
{
	g_string_append(text, name);
	if (count > 1 && name != each_other)
		g_string_append_printf(text, " (%" PRIu64 ")", count);
}

/* The wakers of @rows by name, heaviest first. @waiters has their threads, by PID << 32 | TID. */
static GArray *parties_gather(const struct waits *waits, const GPtrArray *rows,
			      const struct table *waiters)
{
	GArray *parties = g_array_new(FALSE, FALSE, sizeof(struct party));
	g_auto(Table) indexes = {}, met = {};

	pointers_for_each(const struct wait_row, row, rows) {
		const struct waker *waker = waits_waker(waits, row->cause.waker);
		bool is_waiter =
			waker->tid && table_get(waiters, (u64)waker->pid << 32 | waker->tid);
		struct party fresh = { is_waiter ? each_other : waker->phrase };
		u32 index;

		if (!fresh.name)
			continue;
		index = array_intern(parties, &indexes, (uintptr_t)fresh.name, &fresh);
		g_array_index(parties, struct party, index).count +=
			!table_get(&met, row->cause.waker);
		g_array_index(parties, struct party, index).time_ns += row->tally.time_ns;
		table_put(&met, row->cause.waker, true);
	}
	array_sort_by(parties, struct party, time_ns, most_first);
	return parties;
}

static char *parties_describe(const GArray *parties, u64 whole_ns)
{
	GString *text = g_string_new(NULL);

	for (u32 i = 0; i < MIN(parties->len, NAMED_WAKERS); i++) {
		const struct party *party = &g_array_index(parties, struct party, i);
		double share = share_of(party->time_ns, whole_ns);

		if (i && share < LEAST_WAKER_SHARE)
			break;
		g_string_append(text, i ? ", " : "");
		counted_append(text, party->name, party->count);
		if (share <= 1 - LEAST_WAKER_SHARE)
			g_string_append_printf(text, " %s%.0f%%", share < 0.01 ? "<" : "",
					       MAX(100 * share, 1));
	}
	return g_string_free(text, !parties->len);
}

/* Fills in a group's kind, tally, waiters and wakers from its rows. */
static void group_describe(struct wait_group *group, const struct waits *waits)
{
	const struct wait_cause *first = &((struct wait_row *)group->rows->pdata[0])->cause;
	const struct thread_table *threads = &waits->data->threads;
	GString *names = g_string_new(NULL);
	g_autoptr(GArray) parties = NULL;
	g_auto(Table) waiters = {};

	pointers_for_each(const struct wait_row, row, group->rows) {
		const struct thread_entry *thread = thread_get(threads, row->cause.thread);

		table_put(&waiters, (u64)thread->pid << 32 | thread->tid, true);
		wait_tally_add(&group->tally, &row->tally);
	}
	group->kind = first->kind;
	counted_append(names, thread_get(threads, first->thread)->name, waiters.count);
	group->waiters = g_string_free(names, FALSE);
	parties = parties_gather(waits, group->rows, &waiters);
	group->wakers = parties_describe(parties, group->tally.time_ns);
}

static void group_clear(void *data)
{
	struct wait_group *group = data;

	g_free(group->text);
	g_free(group->waiters);
	g_free(group->wakers);
	g_ptr_array_unref(group->rows);
}

GArray *wait_groups_new(const struct waits *waits, bool of_idle)
{
	GArray *groups = g_array_new(FALSE, TRUE, sizeof(struct wait_group));
	struct wait_grouper grouper = { &waits->names };

	array_for_each(struct wait_row, row, waits->rows) {
		const struct wait_cause *cause = &row->cause;
		struct wait_group *group;
		u32 id;

		if (row->is_idle != of_idle)
			continue;
		id = wait_group_id(&grouper, thread_get(&waits->data->threads, cause->thread),
				   cause->kind, cause->stack);
		group = array_reach(groups, struct wait_group, id);
		if (!group->rows) {
			group->text = g_strdup(wait_group_text(&grouper, cause->stack));
			group->rows = g_ptr_array_new();
		}
		g_ptr_array_add(group->rows, row);
	}
	wait_grouper_deinit(&grouper);
	array_for_each(struct wait_group, group, groups)
		group_describe(group, waits);
	g_array_set_clear_func(groups, group_clear);
	array_sort_by(groups, struct wait_group, tally.time_ns, most_first);
	return groups;
}
