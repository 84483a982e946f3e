// SPDX-License-Identifier: GPL-2.0-only
/* The timer source: an hrtimer for each event, as a counter of nanoseconds. */
#include <asm/irq_regs.h>

#include "compat.h"
#include "source/clock.h"

struct timer {
	struct hrtimer hrtimer;
	struct blip_clock clock;
};

static enum hrtimer_restart expire(struct hrtimer *hrtimer)
{
	blip_clock_expire(&container_of(hrtimer, struct timer, hrtimer)->clock, get_irq_regs());
	return HRTIMER_RESTART;
}

static void timer_close(struct source_cpu *cpu)
{
	struct timer *timers = cpu->state;

	for (unsigned int i = 0; i < cpu->slot_count; i++)
		blip_clock_deinit(&timers[i].clock);
}

static int timer_open(struct source_cpu *cpu, struct blip_refusal *refusal)
{
	struct timer *timers = cpu->state;
	int err = 0;

	for (unsigned int i = 0; i < cpu->slot_count && !err; i++)
		err = blip_clock_init(&timers[i].clock, cpu->slots[i], &timers[i].hrtimer);
	if (err)
		timer_close(cpu);
	return err;
}

static int timer_attach(struct source_cpu *cpu, struct blip_refusal *refusal)
{
	struct timer *timers = cpu->state;

	for (unsigned int i = 0; i < cpu->slot_count; i++)
		hrtimer_setup(&timers[i].hrtimer, expire, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS_PINNED_HARD);
	return 0;
}

static int timer_init_slot(struct source_cpu *cpu, struct event_slot *slot,
			   struct blip_refusal *refusal)
{
	const struct blip_event *event = &slot->event;

	if (!blip_event_is_clock(event) || event->config1)
		return blip_refuse(refusal, BLIP_REFUSED_EVENT, -ENOENT);
	if (event->flags & BLIP_EVENT_PRECISE)
		return blip_refuse(refusal, BLIP_REFUSED_PRECISE, -EOPNOTSUPP);
	slot->counters = U64_MAX;
	/* Without high resolution a timer fires at ticks, and a sample stands for a whole one. */
	slot->min_period = max_t(u64, hrtimer_resolution, NSEC_PER_USEC);
	return 0;
}

static void timer_start(struct source_cpu *cpu)
{
	struct timer *timers = cpu->state;
	ktime_t now = ktime_get();

	for (unsigned int i = 0; i < cpu->slot_count; i++) {
		hrtimer_start(&timers[i].hrtimer, now + cpu->slots[i]->left,
			      HRTIMER_MODE_ABS_PINNED_HARD);
		blip_clock_started(&timers[i].clock, now);
	}
}

static void timer_stop(struct source_cpu *cpu)
{
	struct timer *timers = cpu->state;
	ktime_t now = ktime_get();

	for (unsigned int i = 0; i < cpu->slot_count; i++) {
		struct event_slot *slot = cpu->slots[i];

		hrtimer_try_to_cancel(&timers[i].hrtimer);
		/* The clock has counted the time, so the core is to add nothing. */
		slot->left = slot->loaded = blip_clock_stopped(&timers[i].clock, now);
	}
}

const struct blip_source blip_timer_source = {
	.state_size = BLIP_MAX_EVENTS * sizeof(struct timer),
	.open = timer_open,
	.close = timer_close,
	.attach = timer_attach,
	.init_slot = timer_init_slot,
	.start = timer_start,
	.stop = timer_stop,
};
