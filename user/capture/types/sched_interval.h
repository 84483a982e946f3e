/* SPDX-License-Identifier: GPL-2.0-only */
/* A scheduling interval: a stretch of time that one thread spent running, ready or blocked. */
#pragma once

#include <string.h>

#include "capture/types/sample.h"
#include "capture/types/wait_kind.h"

/* The values of these enumerations are stored in captures: add, never renumber. */

enum thread_state {
	STATE_RUNNING,
	STATE_READY, /* preempted, woken or new: it lacks only a CPU */
	STATE_BLOCKED,
	STATE_IO_WAIT, /* blocked, and the kernel counts it as waiting for a device */
};

enum sched_interval_flag {
	INTERVAL_CONTINUES = 1 << 0,	 /* the thread's next interval is more of the same */
	INTERVAL_BEGAN_EARLIER = 1 << 1, /* its beginning was not seen */
	INTERVAL_UNFINISHED = 1 << 2,	 /* its end was not seen */
	INTERVAL_SHORT = 1 << 3,	 /* below --min-wait: only its times are kept */
	INTERVAL_STACK_LOST = 1 << 4,
	INTERVAL_FROM_PROC = 1 << 5, /* the stack is from /proc, which shows few of the registers */
	INTERVAL_WOKEN_BY_INTERRUPT = 1 << 6,
};

#define INTERVAL_MAX_WAKER_DEPTH 48
/* With unwound stacks, this stands for any argument but 0 and a futex's address. */
#define INTERVAL_ARGUMENT_WITHHELD 1

struct record_sched_interval {
	/*
	 * Its time is the start, its weight the length and its event an enum thread_state. The CPU
	 * is where the thread last ran. A wait has the address (or 0) and stack at which it began.
	 */
	struct sample sample;
	u32 flags;     /* enum sched_interval_flag */
	u32 kind;      /* enum wait_kind, if the collector knew and the stack cannot tell */
	u64 ready_ns;  /* from the wake-up to the end; readers get it as a separate interval */
	u64 argument;  /* the system call's first argument: for a futex, its address */
	u32 waker_pid; /* this and the next: 0 if unknown */
	u32 waker_tid;
	const char *waker_name; /* for a waker that is no target */
	/*
	 * With INTERVAL_WOKEN_BY_INTERRUPT: the kernel's return addresses at the wake-up, leaf
	 * first, as unaligned u64. The waker's IDs are then those of the thread that ran a soft
	 * interrupt.
	 */
	struct blob waker_chain;
};

/* What a recording of context switches could not see. */
enum switch_blind_spot {
	SWITCHES_NO_PERMISSION = 1 << 0, /* neither stacks at the switch nor wake-ups */
	SWITCHES_NO_TRACEFS = 1 << 1,	 /* this and the next two: no wake-ups */
	SWITCHES_NO_TRACE_PERMISSION = 1 << 2,
	SWITCHES_IN_NAMESPACE = 1 << 3,
};

/* Says that the capture has scheduling intervals. */
struct record_switches {
	u32 cpu_count; /* that the target may run on; never 0 */
	u64 min_wait_ns;
	u32 blind_spots; /* enum switch_blind_spot */
};

static inline enum thread_state sched_interval_state(const struct record_sched_interval *interval)
{
	return interval->sample.event;
}

static inline u64 sched_interval_end_ns(const struct record_sched_interval *interval)
{
	return interval->sample.time_ns +
	       MIN(interval->sample.weight, UINT64_MAX - interval->sample.time_ns);
}

static inline size_t sched_interval_waker_depth(const struct record_sched_interval *interval)
{
	return MIN(interval->waker_chain.size / sizeof(u64), INTERVAL_MAX_WAKER_DEPTH);
}

static inline u64 sched_interval_waker_addr(const struct record_sched_interval *interval,
					    size_t index)
{
	u64 addr;

	memcpy(&addr, (const u8 *)interval->waker_chain.bytes + index * sizeof(addr), sizeof(addr));
	return addr;
}

/*
 * Moves the beginning of @rest to @first: up to @until_ns, the wake-up or the end, whichever comes
 * first. @until_ns must be after the start. Nothing is left when the weight of @rest is 0.
 */
void sched_interval_split(struct record_sched_interval *rest, u64 until_ns,
			  struct record_sched_interval *first);

/* Completes "wake-ups are not seen, ..." with the cause; NULL if they are seen. */
const char *wake_blindness_text(u32 blind_spots);
