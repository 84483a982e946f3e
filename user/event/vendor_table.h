/* SPDX-License-Identifier: GPL-2.0-only */
/* The vendors' published tables of x86 events, built in from tables/ and read on first use. */
#pragma once

#include "event/processor.h"

#define ANY_COUNTER UINT32_MAX

struct vendor_event {
	const char *name; /* in upper case */
	u64 selector;
	u64 extra;
	u32 counters; /* a bit for each general counter; 0 for an event of a fixed counter */
	bool is_precise;
};

enum code_limit {
	LIMIT_COUNTERS,
	LIMIT_SECOND_REGISTER,
	LIMIT_SIBLING, /* the count leaks into the other thread's counter of the same number */
};

/* Holds for the selectors whose bits under @mask are from @first to @last. */
struct code_rule {
	u64 mask;
	u64 first;
	u64 last;
	enum code_limit limit;
	u32 counters;
};

/* The events of one kind of core. It lasts as long as the program. */
struct vendor_table {
	const char *name; /* the processor's, as in Linux's pmu-events directory */
	GArray *events;	  /* sorted by name */
	GArray *rules;	  /* the first that matches holds */
};

/* Both return NULL if there is no table. vendor_processor_name() does not parse it. */
const char *vendor_processor_name(const struct core *core);
const struct vendor_table *vendor_table_find(const struct core *core);

/* Ignores letter case, and takes a colon for a dot. @table may be NULL. */
const struct vendor_event *vendor_event_find(const struct vendor_table *table, const char *name);
