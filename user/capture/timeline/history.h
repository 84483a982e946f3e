/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

struct history_entry {
	u64 since_ns;
	u64 number;
	char *text; /* a GRefString, or NULL */
};

/* The values that something has had, oldest first. Zero it to start. */
struct history {
	GArray *entries;
};

void history_deinit(struct history *history);
void history_add(struct history *history, u64 since_ns, u64 number, const char *text);
void history_forget(struct history *history, u64 before_ns);
/* The entry that held at @time_ns; before the first, one of zeros. */
const struct history_entry *history_at(const struct history *history, u64 time_ns);

/* When the next entry after @time_ns begins, or UINT64_MAX. */
u64 history_next_ns(const struct history *history, u64 time_ns);

/* Nested named spans of time. Zero it to start. */
struct spans {
	GPtrArray *open; /* names, outermost first */
	u64 too_deep;	 /* open spans past the depth limit, which are not named */
	struct history innermost;
};

void spans_deinit(struct spans *spans);
void spans_begin(struct spans *spans, u64 time_ns, const char *name);
/* Ends the innermost span called @name, or with "" the innermost of all. */
void spans_end(struct spans *spans, u64 time_ns, const char *name);
