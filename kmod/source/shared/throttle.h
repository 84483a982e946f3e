/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Notices when perf throttles a counter, and tells the core how many samples that has cost.
 *
 * perf counts an event's interrupts since the last tick, and halts it until the next one when they
 * are too many. Their rate until then gives the estimate. Inline, as each overflow passes here.
 */
#pragma once

#include <linux/perf_event.h>

#include "source_ops.h"

#define THROTTLED (~0ULL) /* in hw_perf_event.interrupts */

struct throttle_state {
	u64 since_ns;	 /* 0 unless the counter is throttled */
	u64 tick_ns;	 /* of the first overflow after the last tick */
	u64 overflows;	 /* after that one */
	u64 interval_ns; /* between those, when they led to throttling */
	bool may_lack_tick;
	u64 next_tick_ns; /* if so, when this module stands in for it */
};

static inline void throttle_end(struct throttle_state *throttle, struct event_slot *slot,
				u64 now_ns)
{
	u64 span_ns = max_t(s64, now_ns - throttle->since_ns, 0);

	blip_throttled(slot, throttle->since_ns, now_ns,
		       max_t(u64, span_ns / (throttle->interval_ns ?: TICK_NSEC), 1));
	/* The span ends with an overflow, a whole period after the tick that ended the halt. */
	blip_halted(slot, min_t(u64, span_ns, TICK_NSEC - throttle->since_ns % TICK_NSEC));
	throttle->since_ns = 0;
}

/*
 * A CPU under nohz_full has no tick that would start perf's count again, so any rate would reach
 * the limit. perf keeps the tick for events that have a frequency; this leaves the CPU in peace.
 */
static inline void throttle_stand_in_for_tick(struct throttle_state *throttle,
					      struct hw_perf_event *hw)
{
	u64 now_ns = ktime_get_mono_fast_ns();

	if (now_ns < throttle->next_tick_ns || hw->interrupts == THROTTLED)
		return;
	hw->interrupts = 0;
	throttle->next_tick_ns = now_ns + TICK_NSEC;
}

/* At each overflow. */
static __always_inline void throttle_watch(struct throttle_state *throttle,
					   struct hw_perf_event *hw, struct event_slot *slot)
{
	u64 interrupts = hw->interrupts;

	throttle->overflows++;
	if (unlikely(interrupts <= 1 || interrupts == THROTTLED || throttle->since_ns)) {
		u64 now_ns = ktime_get_mono_fast_ns();

		if (throttle->since_ns)
			throttle_end(throttle, slot, now_ns);
		if (interrupts == THROTTLED) {
			throttle->since_ns = now_ns;
			throttle->interval_ns = (now_ns - throttle->tick_ns) / throttle->overflows;
		}
		throttle->tick_ns = now_ns;
		throttle->overflows = 0;
	}
	if (unlikely(throttle->may_lack_tick))
		throttle_stand_in_for_tick(throttle, hw);
}
