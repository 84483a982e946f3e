// SPDX-License-Identifier: GPL-2.0-only
/* Gathers rows of waits into places, and says who waited at each and who woke them. */
#include "analyze/waits/wait_groups.h"

#define NAMED_WAKERS 2
/* A waker with less of a place's time is not named after a heavier one. */
#define LEAST_WAKER_SHARE 0.05

/* The wakers of one place that have one name. */
struct party {
	const char *name;
	u32 count;
	u64 time_ns;
};

struct draft {
	const char *thread_name;
	const char *text;
	enum wait_kind kind;
	GPtrArray *rows;
};

static const char each_other[] = "each other";

static u64 ids_of(const struct waits *waits, u32 id)
{
	const struct thread_entry *thread = thread_get(&waits->data->threads, id);

	return (u64)process_get(&waits->data->threads, thread->process)->pid << 32 | thread->tid;
}

static void counted_append(GString *text, const char *name, u64 count)
{
	g_string_append(text, name);
	if (count > 1 && name != each_other)
		g_string_append_printf(text, " (%" PRIu64 ")", count);
}

static int party_compare(const void *a, const void *b)
{
	return COMPARE(((const struct party *)b)->time_ns, ((const struct party *)a)->time_ns);
}

/* Heaviest first. @waiters has the place's threads, by ids_of(). */
static GArray *parties_gather(const struct waits *waits, const struct draft *draft,
			      const struct table *waiters)
{
	GArray *parties = g_array_new(FALSE, FALSE, sizeof(struct party));
	struct table numbers = {}, met = {};

	pointers_for_each(const struct wait_row, row, draft->rows) {
		const struct waker *waker = waits_waker(waits, row->cause.waker);
		bool is_waiter =
			waker->tid && table_get(waiters, (u64)waker->pid << 32 | waker->tid);
		struct party added = { is_waiter ? each_other : waker->phrase }, *party;

		if (!added.name)
			continue;
		if (!table_get(&numbers, (uintptr_t)added.name))
			table_put(&numbers, (uintptr_t)added.name,
				  g_array_append_val(parties, added)->len);
		party = &g_array_index(parties, struct party,
				       table_get(&numbers, (uintptr_t)added.name) - 1);
		party->count += !table_get(&met, row->cause.waker);
		party->time_ns += row->tally.time_ns;
		table_put(&met, row->cause.waker, true);
	}
	table_deinit(&numbers);
	table_deinit(&met);
	g_array_sort(parties, party_compare);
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

static struct wait_group place_make(const struct waits *waits, const struct draft *draft)
{
	struct wait_group place = { g_strdup(draft->text), .kind = draft->kind };
	GString *names = g_string_new(NULL);
	g_autoptr(GArray) parties = NULL;
	struct table waiters = {};

	pointers_for_each(const struct wait_row, row, draft->rows) {
		table_put(&waiters, ids_of(waits, row->cause.thread), true);
		wait_tally_add(&place.tally, &row->tally);
	}
	counted_append(names, draft->thread_name, waiters.count);
	place.waiters = g_string_free(names, FALSE);
	parties = parties_gather(waits, draft, &waiters);
	place.wakers = parties_describe(parties, place.tally.time_ns);
	table_deinit(&waiters);
	return place;
}

static GArray *drafts_gather(const struct waits *waits, bool of_idlers, struct interner *texts)
{
	GArray *drafts = g_array_new(FALSE, FALSE, sizeof(struct draft));
	struct table text_ids = {}; /* by stack, from 1 */
	struct interner ids = {};

	array_for_each(struct wait_row, row, waits->rows) {
		const struct wait_cause *cause = &row->cause;
		const char *name = thread_get(&waits->data->threads, cause->thread)->name;
		u64 key[] = { table_get(&text_ids, cause->stack), (uintptr_t)name, cause->kind };
		u32 id;

		if (row->is_idle != of_idlers)
			continue;
		if (!key[0]) {
			g_autofree char *text = wait_callers_describe(&waits->names, cause->stack);

			key[0] = interner_add_text(texts, text) + 1;
			table_put(&text_ids, cause->stack, key[0]);
		}
		id = interner_add(&ids, key, sizeof(key));
		if (id == drafts->len) {
			struct draft draft = { name, interner_text(texts, (u32)key[0] - 1),
					       cause->kind, g_ptr_array_new() };

			g_array_append_val(drafts, draft);
		}
		g_ptr_array_add(g_array_index(drafts, struct draft, id).rows, row);
	}
	interner_deinit(&ids);
	table_deinit(&text_ids);
	return drafts;
}

static void place_clear(void *data)
{
	struct wait_group *place = data;

	g_free(place->text);
	g_free(place->waiters);
	g_free(place->wakers);
}

static int place_compare(const void *a, const void *b)
{
	return COMPARE(((const struct wait_group *)b)->tally.time_ns,
		       ((const struct wait_group *)a)->tally.time_ns);
}

GArray *wait_groups_new(const struct waits *waits, bool of_idlers)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct wait_group));
	g_autoptr(GArray) drafts = NULL;
	struct interner texts = {};

	drafts = drafts_gather(waits, of_idlers, &texts);
	array_for_each(const struct draft, draft, drafts) {
		struct wait_group place = place_make(waits, draft);

		g_array_append_val(places, place);
		g_ptr_array_unref(draft->rows);
	}
	interner_deinit(&texts);
	g_array_set_clear_func(places, place_clear);
	g_array_sort(places, place_compare);
	return places;
}
