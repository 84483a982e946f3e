// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times a clock's samples so that they do not depend on what sampling does to the program.
 *
 * The clock stands still for the module's own time: its expiry moves by as much.
 *
 * A sleeper's timer has slack, and any timer interrupt within the slack wakes it. So a sample can
 * start the sleeper's work, which then never meets a sample in its first period, however the
 * periods vary. A dithered clock therefore takes a random phase whenever such a timer expires.
 */
#include <linux/hardirq.h>
#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/tracepoint.h>
#include <trace/events/timer.h>

#include "compat.h"
#include "own_time.h"
#include "source/clock.h"
#include "target.h"

/* An expiry that is nearer may pass before the timer's function returns. */
#define LEAST_AHEAD_NS NSEC_PER_USEC
/* With a period so many times the slack, too few samples wake the sleeper to matter. */
#define HARMLESS_SLACK_RATIO 128

static DEFINE_PER_CPU(struct hlist_head, running_clocks);
static DEFINE_PER_CPU(u64, phase_seed);

static DEFINE_MUTEX(probe_lock);
static unsigned int probe_users;

static bool is_dithered(const struct blip_slot *slot)
{
	return slot->event.flags & BLIP_EVENT_DITHER;
}

/* Returns whether there was any. The timer is not queued. */
static __always_inline bool skip_own_time(struct blip_clock *clock)
{
	s64 spent_ns = own_time_ns() - clock->own_ns;

	if (likely(spent_ns <= 0))
		return false;
	clock->own_ns += spent_ns;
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
	struct blip_slot *slot = clock->slot;
	s64 late_ns, left_ns;

	if (skip_own_time(clock) &&
	    hrtimer_get_expires(clock->timer) > ktime_get() + LEAST_AHEAD_NS)
		return;
	if (likely(regs) && !repays_excess(clock))
		blip_overflow(slot, regs);
	skip_own_time(clock);

	clock->sampled = ktime_get();
	late_ns = clock->sampled - hrtimer_get_expires(clock->timer);
	left_ns = slot->period - late_ns;
	if (unlikely(left_ns < LEAST_AHEAD_NS)) {
		slot->overruns += left_ns <= 0;
		left_ns = slot->period;
	}
	if (unlikely(clock->wants_phase)) {
		clock->wants_phase = false;
		left_ns = max_t(u64, random_phase(clock), LEAST_AHEAD_NS);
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
	clock->counted += own_time_ns() - clock->own_ns;
	clock->own_ns = own_time_ns();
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
	clock->own_ns = own_time_ns();
	clock->counted = now;
	if (is_dithered(clock->slot))
		hlist_add_head(&clock->running, this_cpu_ptr(&running_clocks));
}

s64 blip_clock_stopped(struct blip_clock *clock, ktime_t now)
{
	hlist_del_init(&clock->running);
	skip_own_time(clock);
	clock->slot->count += max_t(s64, now - clock->counted, 0);
	return hrtimer_get_expires(clock->timer) - now;
}

static int probe_get(void)
{
	int err = 0;

	check_trace_callback_type_hrtimer_expire_entry(on_expiry);
	mutex_lock(&probe_lock);
	if (!probe_users)
		err = tracepoint_attach("hrtimer_expire_entry", on_expiry, NULL);
	probe_users += !err;
	mutex_unlock(&probe_lock);
	return err;
}

/* The probe reaches only running clocks, so nothing has to wait for it. */
static void probe_put(void)
{
	mutex_lock(&probe_lock);
	if (!--probe_users)
		tracepoint_detach("hrtimer_expire_entry", on_expiry, NULL);
	mutex_unlock(&probe_lock);
}

int blip_clock_init(struct blip_clock *clock, struct blip_slot *slot, struct hrtimer *timer)
{
	int err = is_dithered(slot) ? probe_get() : 0;

	if (!err)
		*clock = (struct blip_clock){ .timer = timer, .slot = slot };
	return err;
}

void blip_clock_deinit(struct blip_clock *clock)
{
	if (clock->slot && is_dithered(clock->slot))
		probe_put();
}
