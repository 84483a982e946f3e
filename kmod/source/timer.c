// SPDX-License-Identifier: GPL-2.0-only
/* The timer source: an hrtimer for each event, as a counter of nanoseconds. */
#include <linux/perf_event.h>
#include <asm/irq_regs.h>

#include "compat.h"
#include "source/source.h"

struct clock {
	struct hrtimer timer;
	struct blip_slot *slot;
};

static enum hrtimer_restart expire(struct hrtimer *timer)
{
	struct blip_slot *slot = container_of(timer, struct clock, timer)->slot;
	struct pt_regs *regs = get_irq_regs();
	ktime_t now;

	if (regs)
		blip_overflow(slot, regs);
	now = ktime_get();
	hrtimer_set_expires(timer, now + blip_reload(slot, now - hrtimer_get_expires(timer)));
	return HRTIMER_RESTART;
}

static int timer_attach(struct blip_unit *unit, struct blip_refusal *refusal)
{
	struct clock *clocks = unit->state;

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		hrtimer_setup(&clocks[i].timer, expire, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS_PINNED_HARD);
		clocks[i].slot = unit->slots[i];
	}
	return 0;
}

static int timer_place(struct blip_unit *unit, struct blip_slot *slot, struct blip_refusal *refusal)
{
	const struct blip_event *event = &slot->event;

	if (event->type != PERF_TYPE_SOFTWARE || event->config1 ||
	    (event->config != PERF_COUNT_SW_CPU_CLOCK &&
	     event->config != PERF_COUNT_SW_TASK_CLOCK)) {
		refusal->reason = BLIP_REFUSED_EVENT;
		return -ENOENT;
	}
	if (event->flags & BLIP_EVENT_PRECISE) {
		refusal->reason = BLIP_REFUSED_PRECISE;
		return -EOPNOTSUPP;
	}
	slot->counters = U64_MAX;
	/* Without high resolution a timer fires at ticks, and a sample stands for a whole one. */
	slot->min_period = max_t(u64, hrtimer_resolution, NSEC_PER_USEC);
	return 0;
}

static void timer_start(struct blip_unit *unit)
{
	struct clock *clocks = unit->state;
	ktime_t now = ktime_get();

	for (unsigned int i = 0; i < unit->slot_count; i++)
		hrtimer_start(&clocks[i].timer, now + clocks[i].slot->left,
			      HRTIMER_MODE_ABS_PINNED_HARD);
}

static void timer_stop(struct blip_unit *unit)
{
	struct clock *clocks = unit->state;
	ktime_t now = ktime_get();

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		hrtimer_try_to_cancel(&clocks[i].timer);
		clocks[i].slot->left = hrtimer_get_expires(&clocks[i].timer) - now;
	}
}

const struct blip_source blip_timer_source = {
	.state_size = BLIP_MAX_EVENTS * sizeof(struct clock),
	.attach = timer_attach,
	.place = timer_place,
	.start = timer_start,
	.stop = timer_stop,
};
