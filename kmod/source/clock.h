/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides when the samples of CPU time are due, on the timer source's hrtimer or on perf's.
 *
 * They must not depend on what sampling does to the program. The clock therefore stands still while
 * the module stores stacks: its expiry moves by as much.
 *
 * Also, a sleeper's timer has slack, and any timer interrupt within the slack wakes it. So a sample
 * can start the sleeper's work, which then never meets a sample in its first period, however the
 * periods vary. A dithered clock therefore takes a random phase whenever such a timer expires.
 */
#pragma once

#include <linux/hrtimer.h>
#include <linux/perf_event.h>

#include "source_ops.h"

struct blip_clock {
	struct hrtimer *timer;
	struct event_slot *slot;
	struct hlist_node running; /* on its CPU, if it is dithered */
	u64 stack_ns;		   /* stack_time_ns(), as far as the expiry allows for it */
	ktime_t counted;	   /* up to which the time is in slot->count */
	ktime_t sampled;	   /* the end of the last sample */
	bool wants_phase;	   /* a new one, after the sample that is due */
	u64 excess_ns;		   /* what samples have weighed too much, as they woke a sleeper */
	pid_t excess_tid;	   /* the thread of the last such sample */
};

static inline bool blip_event_is_clock(const struct blip_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						     event->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Process context. The second does nothing to a clock that is zero, as after a failure. */
int blip_clock_init(struct blip_clock *clock, struct event_slot *slot, struct hrtimer *timer);
void blip_clock_deinit(struct blip_clock *clock);

/* The source starts and cancels the timer. These follow, on its CPU with interrupts off. */
void blip_clock_started(struct blip_clock *clock, ktime_t now);
/* Returns what remains of the period: zero or less if it is over. */
s64 blip_clock_stopped(struct blip_clock *clock, ktime_t now);

/* In the timer's function. Takes the sample if one is due, and sets the next expiry. */
void blip_clock_expire(struct blip_clock *clock, struct pt_regs *regs);
