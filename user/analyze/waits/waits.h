/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up where threads were while they did not run: by thread, by stack and by lock. */
#pragma once

#include "analyze/profile.h"
#include "analyze/trust/trust.h"
#include "analyze/waits/wait_site.h"

extern const char *const wait_kind_names[];  /* for scripts: "running", "lock", "io" and so on */
extern const char *const wait_kind_titles[]; /* for people: "I/O" */
/* All kinds, in the order in which they are shown. */
extern const enum wait_kind wait_kind_order[WAIT_KIND_COUNT];

/* Waits, each counted once however many pieces it came in. */
struct wait_tally {
	u64 time_ns;
	u64 count;
	u64 longest_ns;
	u64 partial_count; /* waits whose start or end was not seen, and so lasted longer */
};

/* What tells two waits apart. */
struct wait_cause {
	u32 lock; /* or LOCK_NONE */
	u32 thread;
	u32 stack; /* without the frames that name the kind and the waker */
	u32 kind;  /* enum wait_kind */
	u32 waker;
};

struct wait_row {
	struct wait_cause cause;
	struct wait_tally tally;
	bool is_idle; /* its thread is idle */
};

struct thread_times {
	u32 thread;
	u64 kind_ns[WAIT_KIND_COUNT];
	u64 short_ns; /* below --min-wait, and in none of the kinds */
	u64 waits;
	bool is_idle;
};

/* The waits of one thread for a lock that one waker ended. */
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
	bool is_idle; /* only idle threads waited for it */
};

/* Every array is heaviest first, except that idle threads and their rows and locks come last. */
struct waits {
	struct aggregator aggregator;
	struct dataset *data;
	struct profile *profile;  /* a whole wait counts as one sample */
	struct wait_stacks names; /* for describing the stacks of @profile */
	struct thread_times all;
	struct thread_times working; /* @working and @idle add up to @all */
	struct thread_times idle;
	u32 idle_count;
	GArray *threads; /* of struct thread_times */
	GArray *rows;
	GArray *locks;
	struct trust trust;

	/* The members below are used only until the pass is finished. */
	GArray *open_waits; /* by thread */
	u64 ends_ns[STACK_END_COUNT];
	u64 stack_lost_ns;
	u64 stackless_ns;
	u64 partial_ns;
};

/* Fails if a capture has no context switches. */
struct waits *waits_new(struct dataset *data, GError **error);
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
	return waker_get(&waits->data->threads, id);
}
