// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hardirq.h>
#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <trace/events/timer.h>

#include "compat.h"
#include "hooks.h"
#include "source/clock.h"
#include "stack.h"

/* An expiry that is nearer may pass before the timer's function returns. */
#define MIN_AHEAD_NS NSEC_PER_USEC
/* With a period so many times the slack, too few samples wake the sleeper to matter. */
#define HARMLESS_SLACK_RATIO 128

static DEFINE_PER_CPU(struct hlist_head, running_clocks);
static DEFINE_PER_CPU(u64, phase_seed);

static DEFINE_MUTEX(hook_lock);
static unsigned int hook_users;

static bool is_dithered(const struct event_slot *slot)
{
	return slot->event.flags & BLIP_EVENT_DITHER;
}

/* Delays the timer, which is not queued, by what stacks took. Returns whether they took any. */
static __always_inline bool skip_stack_time(struct blip_clock *clock)
{
	s64 spent_ns = stack_time_ns() - clock->stack_ns;

	if (likely(spent_ns <= 0))
		return false;
	clock->stack_ns += spent_ns;
	clock->counted += spent_ns;
	hrtimer_set_expires(clock->timer, hrtimer_get_expires(clock->timer) + spent_ns);
	return true;
}

static u64 random_phase(const struct blip_clock *clock)
{
	u64 seed = __this_cpu_read(phase_seed) * GOLDEN_RATIO_64 + 1;

	__this_cpu_write(phase_seed, seed);
	return mul_u64_u32_shr(clock->slot->period, seed >> 32, 32) + 1;
}

/* Leaves out one sample for each period of excess. */
static __always_inline bool repays_excess(struct blip_clock *clock)
{
	if (likely(clock->excess_ns < clock->slot->period) || current->pid != clock->excess_tid)
		return false;
	clock->excess_ns -= clock->slot->period;
	return true;
}

void blip_clock_expire(struct blip_clock *clock, struct pt_regs *regs)
{
	struct event_slot *slot = clock->slot;
	s64 late_ns, left_ns;

	if (skip_stack_time(clock) &&
	    hrtimer_get_expires(clock->timer) > ktime_get() + MIN_AHEAD_NS)
		return;
	if (likely(regs) && !repays_excess(clock))
		blip_overflow(slot, regs);
	skip_stack_time(clock);

	clock->sampled = ktime_get();
	late_ns = clock->sampled - hrtimer_get_expires(clock->timer);
	left_ns = slot->period - late_ns;
	if (unlikely(left_ns < MIN_AHEAD_NS)) {
		slot->overruns += left_ns <= 0;
		left_ns = slot->period;
	}
	if (unlikely(clock->wants_phase)) {
		clock->wants_phase = false;
		left_ns = max_t(u64, random_phase(clock), MIN_AHEAD_NS);
	}
	hrtimer_set_expires(clock->timer, clock->sampled + left_ns);
}

/*
 * If it was the last sample that woke a sleeper @early_ns before its time, the interrupted thread
 * has that sample for time that it did not get. @waiting_ns of the slack have passed.
 */
static void note_excess(struct blip_clock *clock, ktime_t now, s64 early_ns, s64 waiting_ns)
{
	u64 period = clock->slot->period;

	if (early_ns <= 0 || now - clock->sampled > waiting_ns)
		return;
	/* The bound keeps one thread from paying for many that were not seen again. */
	clock->excess_ns = min(clock->excess_ns, 2 * period) + (u64)early_ns % period;
	clock->excess_tid = current->pid;
	clock->sampled = 0;
}

static void change_phase(struct blip_clock *clock, ktime_t now)
{
	/* perf holds a throttled clock's timer back. */
	if (!hrtimer_is_queued(clock->timer))
		return;
	if (hrtimer_get_expires(clock->timer) <= now) {
		clock->wants_phase = true;
		return;
	}
	clock->counted += stack_time_ns() - clock->stack_ns;
	clock->stack_ns = stack_time_ns();
	hrtimer_start(clock->timer, now + random_phase(clock), HRTIMER_MODE_ABS_PINNED_HARD);
}

/* The timers' lock is not held. One that expires in a softirq is never early on our account. */
static void on_expiry(void *unused, struct hrtimer *timer, hrtimer_traced_time_t base_now)
{
	s64 slack_ns = hrtimer_get_expires(timer) - hrtimer_get_softexpires(timer);
	struct blip_clock *clock;

	if (likely(!slack_ns) || !in_hardirq())
		return;
	hlist_for_each_entry(clock, this_cpu_ptr(&running_clocks), running) {
		s64 early_ns;
		ktime_t now;

		if (slack_ns < clock->slot->period / HARMLESS_SLACK_RATIO)
			continue;
		early_ns = hrtimer_expires_remaining(timer);
		now = ktime_get();
		note_excess(clock, now, early_ns, slack_ns - early_ns);
		change_phase(clock, now);
	}
}

void blip_clock_started(struct blip_clock *clock, ktime_t now)
{
	clock->stack_ns = stack_time_ns();
	clock->counted = now;
	if (is_dithered(clock->slot))
		hlist_add_head(&clock->running, this_cpu_ptr(&running_clocks));
}

s64 blip_clock_stopped(struct blip_clock *clock, ktime_t now)
{
	hlist_del_init(&clock->running);
	skip_stack_time(clock);
	clock->slot->count += max_t(s64, now - clock->counted, 0);
	return hrtimer_get_expires(clock->timer) - now;
}

static const struct hook hooks[] = { HOOK(hrtimer_expire_entry, on_expiry), {} };

static int hook_get(void)
{
	int err;

	mutex_lock(&hook_lock);
	err = hook_users ? 0 : hooks_attach(hooks, NULL);
	hook_users += !err;
	mutex_unlock(&hook_lock);
	return err;
}

/* The probe reaches only running clocks, so nothing has to wait for it. */
static void hook_put(void)
{
	mutex_lock(&hook_lock);
	if (!--hook_users)
		hooks_detach(hooks, NULL);
	mutex_unlock(&hook_lock);
}

int blip_clock_init(struct blip_clock *clock, struct event_slot *slot, struct hrtimer *timer)
{
	int err = is_dithered(slot) ? hook_get() : 0;

	if (!err)
		*clock = (struct blip_clock){ .timer = timer, .slot = slot };
	return err;
}

void blip_clock_deinit(struct blip_clock *clock)
{
	if (clock->slot && is_dithered(clock->slot))
		hook_put();
}
