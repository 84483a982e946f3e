// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/wait_site.h"
#include "output/html/timeline.h"
#include "output/html/waits.h"

/* In both lists: samples, and waits without a waker; and whatever is past the limit. */
enum {
	TRACK_NONE,
	TRACK_OTHERS,
	TRACK_FIRST
};

struct item {
	u32 id;
	u64 weight;
	const struct reservoir_entry *example;
};

/* Sorts the entries of a series into items. */
struct sorting {
	struct interner keys;
	GArray *items;
	u32 *ids; /* by entry: 1 + its item's, or 0 */
};

static void sorting_init(struct sorting *sorting, const struct series *series)
{
	sorting->keys = (struct interner){};
	sorting->items = g_array_new(FALSE, FALSE, sizeof(struct item));
	sorting->ids = g_new0(u32, series->entries->len);
}

static void sorting_deinit(struct sorting *sorting)
{
	interner_deinit(&sorting->keys);
	g_array_unref(sorting->items);
	g_free(sorting->ids);
}

static void sorting_add(struct sorting *sorting, const struct series *series, u32 index,
			const void *key, size_t size)
{
	const struct reservoir_entry *entry =
		&g_array_index(series->entries, struct reservoir_entry, index);
	u32 id = interner_add(&sorting->keys, key, size);

	if (id == sorting->items->len)
		g_array_append_vals(sorting->items, &(struct item){ id, 0, entry }, 1);
	g_array_index(sorting->items, struct item, id).weight +=
		MAX(entry->weight, (u64)series->threshold);
	sorting->ids[index] = id + 1;
}

static int item_compare(const void *a, const void *b)
{
	return COMPARE(((const struct item *)b)->weight, ((const struct item *)a)->weight);
}

/* Writes each entry's track, and leaves the items that have one of their own, in that order. */
static void column_put(struct payload *payload, json_t *entries, const char *key,
		       struct sorting *sorting, u32 count)
{
	GArray *items = sorting->items;
	g_autofree u32 *tracks = g_new0(u32, items->len + 1);

	g_array_sort(items, item_compare);
	for (u32 i = 0; i < items->len; i++)
		tracks[g_array_index(items, struct item, i).id + 1] =
			i < TIMELINE_MAX_TRACKS ? TRACK_FIRST + i : TRACK_OTHERS;
	g_array_set_size(items, MIN(items->len, TIMELINE_MAX_TRACKS));
	payload_column(payload, entries, key, count);
	for (u32 i = 0; i < count; i++)
		payload_put(payload, tracks[sorting->ids[i]]);
}

static json_t *list_begin(json_t *timeline, const char *key, const char *none, const char *others)
{
	json_t *list = json_set_array(timeline, key);

	json_set_text(json_add_object(list), "name", none);
	json_set_text(json_add_object(list), "name", others);
	return list;
}

static void wakers_put(struct payload *payload, json_t *timeline, json_t *entries,
		       const struct dataset *data, const struct series *series)
{
	json_t *list = list_begin(timeline, "wakers", "[no waker]", "[other wakers]");
	struct sorting sorting;

	sorting_init(&sorting, series);
	for (u32 i = 0; i < series->entries->len; i++) {
		u32 waker = g_array_index(series->entries, struct reservoir_entry, i).waker;

		if (waker != WAKER_UNKNOWN)
			sorting_add(&sorting, series, i, &waker, sizeof(waker));
	}
	column_put(payload, entries, "waker", &sorting, series->entries->len);
	array_for_each(const struct item, item, sorting.items) {
		const struct waker *waker = waker_get(&data->threads, item->example->waker);
		json_t *object = json_add_object(list);

		json_object_set_new(object, "name", name_json(waker->phrase));
		if (waker->tid)
			json_set_count(object, "tid", waker->tid);
	}
	sorting_deinit(&sorting);
}

static void places_sort(struct sorting *sorting, const struct dataset *data,
			const struct wait_stacks *names, const struct series *series)
{
	struct table text_ids = {}; /* by stack, from 1 */
	struct interner texts = {};

	for (u32 i = 0; i < series->entries->len; i++) {
		const struct reservoir_entry *entry =
			&g_array_index(series->entries, struct reservoir_entry, i);
		u64 key[] = { table_get(&text_ids, entry->stack), entry->kind,
			      (uintptr_t)thread_get(&data->threads, entry->thread)->name,
			      thread_get(&data->threads, entry->thread)->is_idle };

		if (entry->kind == WAIT_NONE)
			continue;
		if (!key[0]) {
			g_autofree char *text = wait_callers_describe(names, entry->stack);

			key[0] = interner_add_text(&texts, text) + 1;
			table_put(&text_ids, entry->stack, key[0]);
		}
		sorting_add(sorting, series, i, key, sizeof(key));
	}
	table_deinit(&text_ids);
	interner_deinit(&texts);
}

void waits_put(struct payload *payload, json_t *timeline, json_t *entries,
	       const struct profile *profile, const struct series *series)
{
	const struct dataset *data = profile->data;
	json_t *list = list_begin(timeline, "places", "[running]", "[other places]");
	struct wait_stacks names = { &data->frames, &profile->stacks };
	struct sorting sorting;

	sorting_init(&sorting, series);
	places_sort(&sorting, data, &names, series);
	column_put(payload, entries, "place", &sorting, series->entries->len);
	array_for_each(const struct item, item, sorting.items) {
		const struct reservoir_entry *entry = item->example;
		g_autofree char *text = wait_callers_describe(&names, entry->stack);
		json_t *object = json_add_object(list);

		json_object_set_new(object, "name", name_json(text));
		json_object_set_new(object, "thread",
				    name_json(thread_get(&data->threads, entry->thread)->name));
		json_set_count(object, "kind", entry->kind);
		json_set_flag(object, "is_idle",
			      thread_get(&data->threads, entry->thread)->is_idle);
	}
	sorting_deinit(&sorting);
	wakers_put(payload, timeline, entries, data, series);
}
