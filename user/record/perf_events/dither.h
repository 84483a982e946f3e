/* SPDX-License-Identifier: GPL-2.0-only */
/* Draws random periods, so that perf's events do not fall into step with the program. */
#pragma once

#include "base/types.h"

/*
 * The kernel cannot vary a period from sample to sample, and at a fixed one a program that repeats
 * itself is always sampled at the same addresses.
 */

#define TIMER_MIX_SIZE 8

/*
 * Timers of unrelated periods, which together have the rate of one and fire much as if at random.
 * That also holds for a sleeper, which the kernel wakes early if any timer fires within its slack.
 * None of them fires in the first few intervals: one more timer, the starter, covers those.
 */
struct timer_mix {
	u32 count; /* 0 for no mix */
	u64 periods_ns[TIMER_MIX_SIZE];
	u64 starter_period_ns;
};

/* No mix where the interval is so short that the interrupts themselves upset every rhythm. */
struct timer_mix timer_mix_make(u64 interval_ns);
/* For how long the samples of the starter count. */
u64 timer_mix_starter_span(u64 interval_ns);

/* For a single event: a random period or frequency within a few percent, but not @value itself. */
u64 dither_detune(u64 value, u64 least, u64 most);
