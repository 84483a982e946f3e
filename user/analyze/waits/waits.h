/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/trust/trust.h"
#include "analyze/waits/wait_site.h"
#include "analyze/waits/wakers.h"

/* Waits, each counted once however many pieces it came in. */
struct wait_tally {
	u64 time_ns;
	u64 count;
	u64 longest_ns;
	u64 partial_count; /* those that began or ended unseen, and so lasted longer */
};

/* What tells two waits apart. */
struct wait_cause {
	u64 lock_addr; /* or 0 */
	u32 thread;    /* in the scan's cast */
	u32 stack;     /* without the frames that name the kind and the waker */
	u32 kind;      /* enum wait_kind */
	u32 waker;
};

struct wait_row {
	struct wait_cause cause;
	struct wait_tally tally;
	bool is_idle; /* like its thread */
};

struct thread_times {
	u32 thread;
	u64 kind_ns[WAIT_KIND_COUNT];
	u64 short_ns; /* below --min-wait, and in none of the kinds */
	u64 waits;
	bool is_idle;
};

/* One thread's waits for a lock that one other ended. */
struct lock_pair {
	u32 thread;
	u32 waker;
	struct wait_tally tally;
};

struct lock {
	u32 process;
	u64 addr;
	u32 stack; /* of its heaviest row */
	struct wait_tally tally;
	GArray *pairs;
	bool is_idle; /* like all its rows */
};

/*
 * Where threads were when they were not running. Every array is heaviest first, except that idle
 * threads and their rows and locks come last.
 */
struct waits {
	const struct scan *scan;
	struct stacks stacks;
	struct wait_stacks names; /* of those */
	struct thread_times all;
	struct thread_times working; /* this and the next: the two parts of all */
	struct thread_times idle;
	u32 idle_count;
	GArray *threads; /* of struct thread_times */
	GArray *rows;
	GArray *locks;
	struct trust trust;
};

/* Reads @scan to its end. The scan must outlive the result. */
struct waits *waits_new(struct scan *scan, GError **error);
void waits_free(struct waits *waits);

typedef struct waits Waits;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waits, waits_free)

void wait_tally_add(struct wait_tally *sum, const struct wait_tally *more);
u64 thread_times_waiting_ns(const struct thread_times *times);

static inline double waiting_share(const struct waits *waits, u64 time_ns)
{
	return share_of(time_ns, thread_times_waiting_ns(&waits->all));
}

static inline const struct waker *waits_waker(const struct waits *waits, u32 id)
{
	return wakers_get(waits->scan->wakers, id);
}
