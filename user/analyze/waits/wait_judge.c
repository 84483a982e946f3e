// SPDX-License-Identifier: GPL-2.0-only
/* Gathers the clues in the functions of a wait's stack, and weighs them. */
#include <fnmatch.h>

#include "analyze/waits/wait_judge.h"
#include "analyze/waits/wakers.h"

/* How many functions above the system call may tell what a futex is used for. */
#define FUTEX_USE_DEPTH 4

/* What a location says about a wait: a wait_kind in the low bits, and these. */
enum clue {
	CLUE_KIND = 0xf,
	CLUE_KNOWN = 1 << 4,
	CLUE_KERNEL = 1 << 5,
	CLUE_SCHEDULER = 1 << 6,
	CLUE_FUTEX = 1 << 7,	/* the call's first argument is the address of one */
	CLUE_POLL = 1 << 8,	/* it is 0 without descriptors, and the call then a sleep */
	CLUE_IO_URING = 1 << 9, /* the kernel counts it as I/O, whatever was submitted */
	CLUE_MUTEX = 1 << 10,	/* the thread has work, and needs the lock for it */
	CLUE_PARKED = 1 << 11,	/* it may as well be waiting for work */
};

/* In a table of these, the first match holds. The last has no pattern. */
struct clue_rule {
	const char *pattern;
	u32 clue;
};

static const struct clue_rule kernel_rules[] = {
	{ "schedule", CLUE_SCHEDULER },
	{ "__schedule", CLUE_SCHEDULER },
	{ "futex_*multiple*", CLUE_PARKED },
	{ "futex_wait*", CLUE_FUTEX },
	{ "futex_lock_pi", CLUE_FUTEX | CLUE_MUTEX },
	{ "*futex*", CLUE_PARKED },
	{ "*semtimedop", CLUE_PARKED },
	{ "do_select", CLUE_POLL },
	{ "do_sys_poll", CLUE_POLL },
	{ "io_cqring_wait*", CLUE_IO_URING },
	{ "*_sys_io_uring_enter", CLUE_IO_URING },
	{},
};

static const struct clue_rule user_rules[] = {
	{ "*[Cc]ond[_Vvi]*", CLUE_PARKED },
	{ "*sem_*", CLUE_PARKED },
	{ "PyThread_acquire_lock*", CLUE_PARKED }, /* also under Python's queues and events */
	{ "*[Mm]utex*", CLUE_MUTEX },
	{ "*Lock*", CLUE_MUTEX },
	{ "*[!BbCc]lock*", CLUE_MUTEX }, /* neither block nor clock */
	{ "lock*", CLUE_MUTEX },
	{ "*[Pp]ark*", CLUE_PARKED },
	{ "*join*", CLUE_PARKED },
	{ "*barrier*", CLUE_PARKED },
	{},
};

static u32 rules_apply(const struct clue_rule *rule, const char *function)
{
	while (rule->pattern && fnmatch(rule->pattern, function, 0))
		rule++;
	return rule->clue;
}

static u32 clue_learn(const struct location *location)
{
	const char *function = location->function;

	if (location->kind == LOCATION_KERNEL)
		return CLUE_KERNEL | wait_kind_of_function(function) |
		       rules_apply(kernel_rules, function);
	return wait_kind_of_wrapper(function) | rules_apply(user_rules, function);
}

static u32 clue_at(struct scan *scan, const struct resolved_sample *resolved, u32 depth)
{
	u32 location = resolved->stack.locations[depth];
	u32 clue = (u32)table_get(&scan->wait_clues, location);

	if (!clue) {
		clue = CLUE_KNOWN |
		       clue_learn(resolver_location(scan->resolver, location, DETAIL_FUNCTION));
		table_put(&scan->wait_clues, location, clue);
	}
	return clue;
}

struct kernel_part {
	enum wait_kind kind;
	u32 clues; /* of all its functions */
	u32 depth;
	u32 scheduler_depth;
};

/* The innermost function that says anything decides, so that a lock inside a read is a lock. */
static struct kernel_part kernel_part_read(struct scan *scan,
					   const struct resolved_sample *resolved)
{
	struct kernel_part part = {};

	for (; part.depth < resolved->stack.depth; part.depth++) {
		u32 clue = clue_at(scan, resolved, part.depth);

		if (!(clue & CLUE_KERNEL))
			break;
		if (clue & CLUE_SCHEDULER)
			part.scheduler_depth = part.depth + 1;
		part.kind = part.kind ?: clue & CLUE_KIND;
		part.clues |= clue;
	}
	return part;
}

/* What the thread blocked for, also if it has been woken since. */
static enum wait_kind kind_judge(struct scan *scan, const struct resolved_sample *resolved,
				 const struct kernel_part *part)
{
	const struct record_sched_interval *interval = resolved->interval;
	enum wait_kind kind =
		interval->kind && interval->kind < WAIT_KIND_COUNT ? interval->kind : part->kind;
	enum wait_kind called = part->depth < resolved->stack.depth ?
					clue_at(scan, resolved, part->depth) & CLUE_KIND :
					0;

	if (sched_interval_state(interval) == STATE_IO_WAIT && !(part->clues & CLUE_IO_URING))
		return WAIT_IO;
	if (kind == WAIT_EVENT && resolved->waker == WAKER_DISK)
		return WAIT_IO;
	if (kind == WAIT_EVENT && part->clues & CLUE_POLL && !interval->argument)
		return WAIT_SLEEP;
	/* From /proc, the first release knew no better than I/O. */
	if (interval->kind == WAIT_IO && called == WAIT_EVENT)
		return WAIT_EVENT;
	return kind ?: called ?: WAIT_OTHER;
}

/* A futex or a semaphore is as often a queue's as a lock's; only its callers can tell. */
static bool lock_is_contended(struct scan *scan, const struct resolved_sample *resolved,
			      const struct kernel_part *part)
{
	if (part->clues & CLUE_MUTEX ||
	    (part->kind == WAIT_LOCK && !(part->clues & (CLUE_FUTEX | CLUE_PARKED))))
		return true;
	for (u32 i = part->depth; i < MIN(resolved->stack.depth, part->depth + FUTEX_USE_DEPTH);
	     i++) {
		u32 clue = clue_at(scan, resolved, i);

		if (clue & (CLUE_MUTEX | CLUE_PARKED))
			return clue & CLUE_MUTEX;
	}
	return false;
}

u32 wait_judge(struct scan *scan, struct resolved_sample *resolved)
{
	const struct record_sched_interval *interval = resolved->interval;
	struct kernel_part part = kernel_part_read(scan, resolved);
	enum wait_kind kind;

	resolved->waker = wakers_find(scan->wakers, resolved);
	kind = kind_judge(scan, resolved, &part);
	resolved->waker = waker_infer(resolved->waker, kind);
	if (sched_interval_state(interval) == STATE_READY) {
		resolved->wait_kind = WAIT_CPU;
		return part.depth < resolved->stack.depth ? part.depth : part.scheduler_depth;
	}
	resolved->wait_kind = kind;
	resolved->is_held_up =
		kind == WAIT_IO || (kind == WAIT_LOCK && lock_is_contended(scan, resolved, &part));
	resolved->lock_addr =
		interval->kind == WAIT_LOCK || part.clues & CLUE_FUTEX ? interval->argument : 0;
	return part.scheduler_depth;
}
