/* SPDX-License-Identifier: GPL-2.0-only */
/* A slot that counts nanoseconds on an hrtimer: the timer source's own, or that of perf's clock. */
#ifndef BLIP_CLOCK_H
#define BLIP_CLOCK_H

#include <linux/hrtimer.h>
#include <linux/list.h>

#include "source/source.h"

struct blip_clock {
	struct hrtimer *timer;
	struct blip_slot *slot;
	struct hlist_node running; /* on its CPU, if it is dithered */
	u64 own_ns;		   /* own_time_ns(), as far as the expiry allows for it */
	ktime_t counted;	   /* up to which the time is in slot->count */
	ktime_t sampled;	   /* the end of the last sample */
	bool wants_phase;	   /* a new one, after the sample that is due */
	u64 excess_ns;		   /* what samples have weighed too much, as they woke a sleeper */
	pid_t excess_tid;	   /* the thread of the last such sample */
};

/* Process context. The second does nothing to a clock that is zero, as after a failure. */
int blip_clock_init(struct blip_clock *clock, struct blip_slot *slot, struct hrtimer *timer);
void blip_clock_deinit(struct blip_clock *clock);

/* The source starts and cancels the timer. These follow, on its CPU with interrupts off. */
void blip_clock_started(struct blip_clock *clock, ktime_t now);
/* Returns what remains of the period: zero or less if it is over. */
s64 blip_clock_stopped(struct blip_clock *clock, ktime_t now);

/* In the timer's function. Takes the sample if one is due, and sets the next expiry. */
void blip_clock_expire(struct blip_clock *clock, struct pt_regs *regs);

#endif
