/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/stacks.h"
#include "analyze/trust.h"

/* Waits, each counted once however many pieces it came in. */
struct wait_tally {
	u64 time_ns;
	u64 count;
	u64 longest_ns;
	u64 partial_count; /* those that began or ended unseen, and so lasted longer */
};

#define WAKER_UNKNOWN 0
#define WAKER_INTERRUPT 1

struct waker {
	const char *name; /* NULL for WAKER_UNKNOWN */
	u32 pid;
	u32 tid;
};

/* What tells two waits apart. */
struct wait_cause {
	u64 lock_addr; /* or 0 */
	u32 thread;    /* in the scan's cast */
	u32 stack;     /* without the leaf that names the kind */
	u32 kind;      /* enum wait_kind */
	u32 waker;
};

struct wait_row {
	struct wait_cause cause;
	struct wait_tally tally;
	bool is_idle; /* its thread never ran, while another did */
};

struct thread_times {
	u32 thread;
	u64 kind_ns[WAIT_KIND_COUNT];
	u64 short_ns; /* below --min-wait, and in none of the kinds */
	u64 waits;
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
 * Where threads were when they were not running. Every array but @wakers is heaviest first, except
 * that idle threads and locks come last.
 */
struct waits {
	const struct scan *scan;
	struct stacks stacks;
	struct thread_times all;
	GArray *threads; /* of struct thread_times */
	GArray *rows;
	GArray *locks;
	GArray *wakers;
	struct trust trust;
};

/* Reads @scan to its end. The scan must outlive the result. */
struct waits *waits_new(struct scan *scan, GError **error);
void waits_free(struct waits *waits);

typedef struct waits Waits;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waits, waits_free)

void wait_tally_add(struct wait_tally *sum, const struct wait_tally *more);
u64 thread_times_waiting_ns(const struct thread_times *times);

/*
 * Where the program itself asked to wait: the innermost frame of @stack outside the kernel and the
 * language's libraries, or without one the innermost outside the kernel. @entry is the frame that
 * it called, if that is outside the kernel. Both are stacks, and STACK_EMPTY if there is none.
 */
u32 waits_site(const struct waits *waits, u32 stack, u32 *entry);
/* Whether the frame is in the kernel or in a library such as libc. */
bool waits_is_plumbing(const struct waits *waits, u32 frame);

static inline double waiting_share(const struct waits *waits, u64 time_ns)
{
	return share_of(time_ns, thread_times_waiting_ns(&waits->all));
}

static inline const struct waker *waits_waker(const struct waits *waits, u32 id)
{
	return &g_array_index(waits->wakers, struct waker, id);
}
