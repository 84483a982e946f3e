// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/timeline/history.h"

#define SPANS_MAX_DEPTH 256

/* Timelines on any thread share their texts, and GLib may hand out one that it is just freeing. */
static GMutex texts_lock;

static char *text_acquire(const char *text)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&texts_lock);

	return g_ref_string_new_intern(text);
}

static void text_release(char *text)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&texts_lock);

	g_ref_string_release(text);
}

static struct history_entry *entry(const struct history *history, size_t index)
{
	return &g_array_index(history->entries, struct history_entry, index);
}

static void entry_deinit(void *data)
{
	g_clear_pointer(&((struct history_entry *)data)->text, text_release);
}

void history_deinit(struct history *history)
{
	g_clear_pointer(&history->entries, g_array_unref);
}

void history_add(struct history *history, u64 since_ns, u64 number, const char *text)
{
	struct history_entry added = {
		.since_ns = since_ns,
		.number = number,
		.text = text ? text_acquire(text) : NULL,
	};

	if (!history->entries) {
		history->entries = g_array_new(FALSE, FALSE, sizeof(added));
		g_array_set_clear_func(history->entries, entry_deinit);
	}
	g_array_append_val(history->entries, added);
}

void history_forget(struct history *history, u64 before_ns)
{
	size_t count = begun_count(history->entries, sizeof(struct history_entry), before_ns);

	if (count > 1)
		g_array_remove_range(history->entries, 0, (guint)count - 1);
}

const struct history_entry *history_search(const struct history *history, u64 time_ns)
{
	size_t count = begun_count(history->entries, sizeof(struct history_entry), time_ns);

	return count ? entry(history, count - 1) : &history_nothing;
}

u64 history_next_ns(const struct history *history, u64 time_ns)
{
	size_t count = begun_count(history->entries, sizeof(struct history_entry), time_ns);

	if (!history->entries || count == history->entries->len)
		return UINT64_MAX;
	return entry(history, count)->since_ns;
}

void spans_deinit(struct spans *spans)
{
	g_clear_pointer(&spans->open, g_ptr_array_unref);
	history_deinit(&spans->innermost);
}

static void spans_changed(struct spans *spans, u64 time_ns)
{
	const GPtrArray *open = spans->open;

	history_add(&spans->innermost, time_ns, 0, open->len ? open->pdata[open->len - 1] : NULL);
}

void spans_begin(struct spans *spans, u64 time_ns, const char *name)
{
	if (!spans->open)
		spans->open = g_ptr_array_new_with_free_func(g_free);
	if (spans->open->len == SPANS_MAX_DEPTH) {
		spans->too_deep++;
		return;
	}
	g_ptr_array_add(spans->open, g_strdup(name));
	spans_changed(spans, time_ns);
}

void spans_end(struct spans *spans, u64 time_ns, const char *name)
{
	if (spans->too_deep) {
		spans->too_deep--;
		return;
	}
	for (guint i = spans->open ? spans->open->len : 0; i-- > 0;) {
		if (*name && strcmp(name, spans->open->pdata[i]) != 0)
			continue;
		g_ptr_array_remove_index(spans->open, i);
		spans_changed(spans, time_ns);
		return;
	}
}
