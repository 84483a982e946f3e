// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "record/perf_events/dither.h"

#define LEAST_DETUNING 0.01
#define MOST_DETUNING 0.04
/* Below this, a step of 1 is too far from what was asked for. */
#define LEAST_DETUNED_VALUE 10

#define LEAST_MIXED_INTERVAL_NS (50 * NS_PER_US)
/* The slowest timer of a mix has about so many times the period of the fastest. */
#define MIX_SPREAD 2.0

u64 dither_detune(u64 value, u64 least, u64 most)
{
	double share = g_random_double_range(LEAST_DETUNING, MOST_DETUNING);
	u64 step = MAX((u64)llround(share * (double)value), 1);

	if (value < LEAST_DETUNED_VALUE)
		return value;
	if (value + step <= most && (value - step < least || g_random_boolean()))
		return value + step;
	return value - step < least ? value : value - step;
}

struct timer_mix timer_mix_make(u64 interval_ns)
{
	struct timer_mix mix = { .count = TIMER_MIX_SIZE };
	double periods[TIMER_MIX_SIZE], rate = 0;

	if (interval_ns < LEAST_MIXED_INTERVAL_NS)
		return (struct timer_mix){};
	/* One from the middle half of each step, so that no two are alike. */
	for (u32 i = 0; i < TIMER_MIX_SIZE; i++) {
		periods[i] = pow(MIX_SPREAD, (i + g_random_double_range(0, 0.5)) / TIMER_MIX_SIZE);
		rate += 1 / periods[i];
	}
	for (u32 i = 0; i < TIMER_MIX_SIZE; i++)
		mix.periods_ns[i] = (u64)llround(periods[i] * rate * (double)interval_ns);
	mix.starter_period_ns = dither_detune(interval_ns, 0, UINT64_MAX);
	return mix;
}

/* Each timer is half a sample behind its rate for ever, as it begins with a whole period. */
u64 timer_mix_starter_span(u64 interval_ns)
{
	return (TIMER_MIX_SIZE + 1) * interval_ns / 2;
}
