// SPDX-License-Identifier: GPL-2.0-only
/* Chooses periods: adapts them to a frequency, dithers them, and backs off when they cost too much.
 */
#include <linux/log2.h>
#include <linux/ktime.h>
#include <linux/perf_event.h>

#include "parameters.h"
#include "recording.h"
#include "unit.h"

#define REVIEW_SAMPLES 32
#define UNSETTLED_REVIEW_SAMPLES 4
#define REVIEW_NS (50 * NSEC_PER_MSEC)
#define MAX_ADAPT_FACTOR 8
#define MAX_SHIFT 47
#define DITHER_UNIT (1 << 16) /* the whole period */
#define LEAST_DITHER (DITHER_UNIT / 32)
#define DITHER_STEP ((DITHER_UNIT / 4 - LEAST_DITHER) / 4)
#define METER_BUSY_NS NSEC_PER_MSEC /* the meter is read after this much work, or REVIEW_NS */
/* Fewer may be a hypervisor that took the CPU away in the middle of timed samples. */
#define STRIKES 4
/* Overruns further apart than this come from a CPU that was away, not from a busy one. */
#define OVERRUN_NS (400 * NSEC_PER_USEC)
#define HANG_PERIOD_NS (32 * NSEC_PER_USEC) /* a longer one outlasts its interrupt */
#define THROTTLE_SPAN_NS (NSEC_PER_SEC / 2)
#define HOLD_NS NSEC_PER_SEC

static u64 since(u64 then_ns, u64 now_ns)
{
	/* The NMI-safe clock can step back a little. */
	return max_t(s64, now_ns - then_ns, 0);
}

static u32 next_random(struct pace *pace)
{
	return pace->random = pace->random * 1664525 + 1013904223;
}

/*
 * A period lasts for many samples, which move through a periodic program in equal steps. Only a
 * wide range makes it rare, for any program, that those steps are short. The middle is left out
 * because programs have round periods too. There are eight values, as a capture remembers only a
 * few, and each choice is followed by its opposite.
 */
static u64 dither(struct pace *pace, u64 period)
{
	s32 part = -pace->dither;

	pace->dither = 0;
	if (!part) {
		u32 choice = next_random(pace) >> 29;

		part = LEAST_DITHER + pace->dither_offset + choice / 2 * DITHER_STEP;
		part = pace->dither = choice & 1 ? part : -part;
	}
	return period + (s64)period * part / DITHER_UNIT;
}

static void choose_period(struct sampler *sampler)
{
	struct blip_slot *slot = &sampler->slot;
	struct pace *pace = &sampler->pace;
	u64 period = min(pace->base, BLIP_MAX_PERIOD >> pace->shift) << pace->shift;

	if (slot->event.flags & BLIP_EVENT_DITHER)
		period = max(dither(pace, period), slot->safe_period);
	period = ALIGN_DOWN(period + slot->granularity / 2, (u64)slot->granularity);
	slot->period = clamp(period, slot->min_period, slot->max_period);
}

void pace_init(struct sampler *sampler)
{
	const struct blip_event *event = &sampler->slot.event;
	struct pace *pace = &sampler->pace;

	pace->base = event->period;
	pace->least =
		max(sampler->slot.min_period, event->frequency ? sampler->slot.safe_period : 0);
	if (event->frequency && event->flags & BLIP_EVENT_CYCLES) {
		u64 busy_period = sampler->unit->cycles_per_ms * MSEC_PER_SEC / event->frequency;

		/* Cycles stand still in idle, which must not shrink the period to nothing. */
		pace->least = clamp(busy_period / 2, pace->least, sampler->slot.max_period);
		pace->base = pace->base ?: busy_period;
	}
	pace->countdown = pace->base ? REVIEW_SAMPLES : UNSETTLED_REVIEW_SAMPLES;
	pace->base = clamp(pace->base, pace->least, sampler->slot.max_period);
	while (pace->base << pace->least_shift < sampler->slot.safe_period)
		pace->least_shift++;
	pace->shift = pace->next_shift = pace->least_shift;
	pace->reviewed_ns = pace->counted_ns = ktime_get_mono_fast_ns();
	pace->deadline_ns = pace->reviewed_ns + REVIEW_NS;
	pace->random = pace->reviewed_ns + sampler->index;
	pace->dither_offset = reciprocal_scale(next_random(pace), DITHER_STEP);
	choose_period(sampler);
	sampler->slot.left = sampler->slot.period;
}

static void request_shift(struct pace *pace, unsigned int shift)
{
	WRITE_ONCE(pace->next_shift, min(shift, MAX_SHIFT + 0U));
	WRITE_ONCE(pace->deadline_ns, 0);
}

/* What a longer base adds need no longer come from a back-off that a bad first guess caused. */
static void leap_to(struct pace *pace, u64 base)
{
	if (pace->shift && base > pace->base) {
		pace->shift -= min_t(u8, pace->shift, ilog2(base / pace->base));
		request_shift(pace, pace->shift);
	}
	pace->base = base;
}

/* Returns whether the period was already near the right one. */
static bool adapt(struct sampler *sampler, u64 samples, u64 now_ns)
{
	struct pace *pace = &sampler->pace;
	struct unit *unit = sampler->unit;
	u64 running_ns = sampler->running_ns + (unit->running ? unit_elapsed_ns(unit, now_ns) : 0);
	u64 elapsed_ns = min_t(u64, since(pace->running_ns, running_ns), 1000 * NSEC_PER_SEC);
	u64 due_thousandths = elapsed_ns * sampler->slot.event.frequency / NSEC_PER_MSEC;
	u64 ideal = (samples * sampler->slot.period + pace->lag) * 1000 / (due_thousandths ?: 1);
	u64 base = pace->base;
	bool settled;

	pace->running_ns = running_ns;
	ideal = clamp(ideal, base / MAX_ADAPT_FACTOR, base * MAX_ADAPT_FACTOR);
	ideal = clamp(ideal, pace->least, sampler->slot.max_period);
	settled = ideal <= 2 * base && 2 * ideal >= base;
	if (!settled)
		leap_to(pace, ideal);
	else if (abs((s64)(ideal - base)) > base / 32) /* few distinct periods pack better */
		pace->base = DIV_ROUND_CLOSEST(base + ideal, 2);
	return settled;
}

static void charge(struct sampler *sampler, u64 cost_ns)
{
	sampler->pace.busy_ns += cost_ns;
	sampler->unit->meter.busy_ns += cost_ns;
}

u64 pace_charge(struct sampler *sampler, u64 now_ns)
{
	struct meter *meter = &sampler->unit->meter;

	meter->charged_ns = since(now_ns, ktime_get_mono_fast_ns());
	charge(sampler, meter->charged_ns);
	if (meter->busy_ns >= METER_BUSY_NS)
		sampler->pace.countdown = 1;
	return meter->charged_ns;
}

void blip_timing_begin(struct blip_unit *base)
{
	base->wants_timing = false;
	container_of(base, struct unit, base)->meter.timed_from_ns = ktime_get_mono_fast_ns();
}

void blip_timing_end(struct blip_unit *base, unsigned int overflows)
{
	struct meter *meter = &container_of(base, struct unit, base)->meter;
	u64 each_ns = since(meter->timed_from_ns, ktime_get_mono_fast_ns()) / (overflows ?: 1);

	if (overflows)
		meter->handler_ns = since(meter->charged_ns, each_ns);
}

/* What a sample costs beyond pace_charge(). This one took @own_ns from its overflow on. */
static u64 uncharged_cost(const struct sampler *sampler, u64 own_ns)
{
	const struct unit *unit = sampler->unit;
	const struct recording *recording = unit->recording;
	u64 inside_ns = max(unit->meter.handler_ns, recording->has_stacks ? 0 : own_ns);

	if (sampler->slot.event.type == PERF_TYPE_SOFTWARE)
		return recording->interrupt_ns + inside_ns;
	return max_t(u64, recording->interrupt_ns + inside_ns, recording->overflow_ns);
}

static unsigned int excess_shift(const struct pace *pace)
{
	return pace->shift - pace->least_shift;
}

/* Slows the dearest event down, or gives the most slowed one its rate back. */
static void read_meter(struct unit *unit, u64 now_ns)
{
	struct meter *meter = &unit->meter;
	u64 allowed_ns =
		since(meter->since_ns, now_ns) / 100 * max_cpu_percent / (recordings_count() ?: 1);
	struct pace *dearest = &unit->samplers[0].pace, *slowest = dearest;
	/* A little of the limit is left for reading the ring, which the meter does not see. */
	unsigned int strikes = meter->busy_ns > allowed_ns / 16 * 15 ? meter->strikes + 1 : 0;

	for (unsigned int i = 1; i < unit->base.slot_count; i++) {
		struct pace *pace = &unit->samplers[i].pace;

		dearest = pace->busy_ns > dearest->busy_ns ? pace : dearest;
		slowest = excess_shift(pace) > excess_shift(slowest) ? pace : slowest;
	}
	if (strikes >= STRIKES)
		request_shift(dearest, dearest->shift + 1 + (meter->busy_ns > 2 * allowed_ns));
	else if (excess_shift(slowest) && meter->busy_ns < allowed_ns * 2 / 5 &&
		 now_ns >= slowest->held_until_ns)
		request_shift(slowest, slowest->shift - 1);

	for (unsigned int i = 0; i < unit->base.slot_count; i++)
		unit->samplers[i].pace.busy_ns = 0;
	meter->since_ns = now_ns;
	meter->busy_ns = 0;
	meter->strikes = strikes;
}

/*
 * When timers are due three times within one interrupt, the kernel holds all those of the CPU, in
 * its newer releases for up to 100 ms. A clock that causes this overruns in every third or fourth
 * sample at least, which is more often than a hypervisor takes the CPU away.
 */
static bool is_held(const struct blip_slot *slot, u64 samples)
{
	return slot->event.type == PERF_TYPE_SOFTWARE && slot->period <= HANG_PERIOD_NS &&
	       slot->overruns > samples / 5;
}

/*
 * The meter misses what a hypervisor adds to an interrupt, and takes the time that it steals for
 * free time. But if most periods are over before their reload, nothing else gets to run.
 */
static void check_overruns(struct sampler *sampler, u64 samples, u64 now_ns)
{
	struct blip_slot *slot = &sampler->slot;
	struct pace *pace = &sampler->pace;

	if (since(pace->reviewed_ns, now_ns) < samples * OVERRUN_NS) {
		if (slot->overruns > samples / 2)
			request_shift(pace, pace->shift + 2);
	} else if (is_held(slot, samples)) {
		request_shift(pace, pace->shift + 4);
	}
	slot->overruns = 0;
}

/* The event did not happen more slowly meanwhile, so adapting must not see that time. */
void blip_halted(struct blip_slot *slot, u64 halted_ns)
{
	struct pace *pace = &sampler_of(slot)->pace;

	if (!slot->event.frequency)
		return;
	pace->running_ns += halted_ns;
	pace->was_halted = true;
	WRITE_ONCE(pace->deadline_ns, 0);
}

/*
 * A frequency above the kernel's limit would leave the end of each tick unseen, and its events
 * without a sample. A limit of one sample in a tick halts the counter at any period.
 */
static void avoid_halts(struct sampler *sampler, u64 now_ns)
{
	struct pace *pace = &sampler->pace;

	if (sampler->slot.event.frequency >> pace->shift < HZ)
		return;
	request_shift(pace, pace->shift + 1);
	pace->held_until_ns = now_ns + HOLD_NS;
}

void pace_count_back_off(struct sampler *sampler, u64 now_ns)
{
	struct pace *pace = &sampler->pace;
	u64 samples = sampler->fired - pace->counted_fired;

	if (pace->shift && samples)
		sampler_add_throttle(sampler, BLIP_THROTTLE_MODULE, pace->counted_ns, now_ns,
				     (samples << pace->shift) - samples);
	pace->counted_fired += samples;
	pace->counted_ns = now_ns;
}

static void follow_meter(struct sampler *sampler, u64 now_ns)
{
	struct gap *span = &sampler->throttles[BLIP_THROTTLE_MODULE];
	struct pace *pace = &sampler->pace;
	u8 shift = READ_ONCE(pace->next_shift);

	pace_count_back_off(sampler, now_ns);
	if (span->count && (shift != pace->shift || now_ns - span->first_ns > THROTTLE_SPAN_NS))
		sampler_flush_throttle(sampler, BLIP_THROTTLE_MODULE, false);
	pace->shift = shift;
}

void pace_review(struct sampler *sampler, u64 now_ns)
{
	struct unit *unit = sampler->unit;
	struct pace *pace = &sampler->pace;
	u64 samples = sampler->fired - pace->fired;
	u64 end_ns = ktime_get_mono_fast_ns();

	if (unit->base.checking)
		return;
	charge(sampler, samples * uncharged_cost(sampler, since(now_ns, end_ns)));
	unit->base.wants_timing = true;
	if (unit->meter.busy_ns >= METER_BUSY_NS || end_ns - unit->meter.since_ns >= REVIEW_NS)
		read_meter(unit, end_ns);
	check_overruns(sampler, samples, now_ns);
	if (pace->was_halted && pace->settled)
		avoid_halts(sampler, now_ns);
	follow_meter(sampler, now_ns);
	pace->settled = !sampler->slot.event.frequency || adapt(sampler, samples, end_ns);
	choose_period(sampler);

	pace->was_halted = false;
	pace->lag = 0;
	pace->fired = sampler->fired;
	pace->reviewed_ns = now_ns;
	pace->countdown = pace->settled ? REVIEW_SAMPLES : UNSETTLED_REVIEW_SAMPLES;
	pace->deadline_ns = now_ns + REVIEW_NS;
}
