/* SPDX-License-Identifier: GPL-2.0-only */
/* The values that something has had over time, and nested named spans built on them. */
#pragma once

#include "base/types.h"

struct history_entry {
	u64 since_ns;
	u64 number;
	char *text; /* a GRefString, or NULL */
};

/* Zero it to start. */
struct history {
	GArray *entries; /* oldest first */
};

void history_deinit(struct history *history);
void history_add(struct history *history, u64 since_ns, u64 number, const char *text);
void history_forget(struct history *history, u64 before_ns);
/* The slow path of history_at(). */
const struct history_entry *history_search(const struct history *history, u64 time_ns);
/* When the next entry after @time_ns begins, or UINT64_MAX. */
u64 history_next_ns(const struct history *history, u64 time_ns);

static const struct history_entry history_nothing;

/* The entry that held at @time_ns; before the first, one of zeros. */
static inline const struct history_entry *history_at(const struct history *history, u64 time_ns)
{
	const GArray *entries = history->entries;
	const struct history_entry *last;

	if (!entries || !entries->len)
		return &history_nothing;
	last = &g_array_index(entries, struct history_entry, entries->len - 1);
	return G_LIKELY(last->since_ns <= time_ns) ? last : history_search(history, time_ns);
}

static inline const struct history_entry *history_last(const struct history *history)
{
	return history_at(history, UINT64_MAX);
}

/* How many elements of @array began by @time_ns. Each has @size bytes and starts with its time. */
static inline size_t begun_count(const GArray *array, size_t size, u64 time_ns)
{
	size_t low = 0, high = array ? array->len : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (G_STRUCT_MEMBER(u64, array->data, middle * size) <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The tasks of a thread or the frames of a process, as the program marks them. Zero it to start. */
struct spans {
	GPtrArray *open; /* names, outermost first */
	u64 too_deep;	 /* open spans past the depth limit, which are not named */
	struct history innermost;
};

void spans_deinit(struct spans *spans);
void spans_begin(struct spans *spans, u64 time_ns, const char *name);
/* Ends the innermost span called @name, or with "" the innermost of all. */
void spans_end(struct spans *spans, u64 time_ns, const char *name);
