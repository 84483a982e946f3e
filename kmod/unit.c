// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops a CPU's counters, and takes turns when they are too few. */
#include <linux/cpu.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/ktime.h>

#include "check.h"
#include "compat.h"
#include "recording.h"
#include "unit.h"

#define TURN_NS (4 * NSEC_PER_MSEC)
/* Not a round number of anything, so that turns drift against a periodic program. */
#define TURN_SKEW_NS 37003

DEFINE_PER_CPU(u64, blip_own_ns);

struct unit_request {
	struct unit *unit;
	void *argument;
	int err;
};

static void start(struct unit *unit)
{
	unsigned int i;

	for_each_set_bit(i, &unit->base.active, BLIP_MAX_EVENTS) {
		struct blip_slot *slot = unit->base.slots[i];

		slot->left = clamp_t(s64, slot->left, slot->min_period, slot->max_period);
		slot->left = ALIGN(slot->left, (s64)slot->granularity);
		slot->loaded = slot->left;
	}
	unit->running = true;
	unit->started_ns = ktime_get_mono_fast_ns();
	unit->started_own_ns = own_time_ns();
	unit->recording->source->start(&unit->base);
}

static void stop(struct unit *unit)
{
	u64 elapsed_ns;
	unsigned int i;

	unit->recording->source->stop(&unit->base);
	elapsed_ns = unit_elapsed_ns(unit, ktime_get_mono_fast_ns());
	unit->running = false;
	unit->enabled_ns += elapsed_ns;
	for_each_set_bit(i, &unit->base.active, BLIP_MAX_EVENTS) {
		struct sampler *sampler = &unit->samplers[i];

		sampler->slot.count += sampler->slot.loaded - sampler->slot.left;
		sampler->running_ns += elapsed_ns;
	}
}

/* Turns are measured in running time, so that they also end in a run of short time slices. */
static u64 begin_turn_if_due(struct unit *unit)
{
	if (unit->enabled_ns >= unit->turn_ends_ns) {
		unit->first_slot = (unit->first_slot + 1) % unit->base.slot_count;
		unit->base.active = assign_counters(&unit->base, unit->first_slot);
		unit->turn_ends_ns = unit->enabled_ns + TURN_NS + TURN_SKEW_NS;
	}
	return unit->turn_ends_ns - unit->enabled_ns;
}

static enum hrtimer_restart turn_ends(struct hrtimer *timer)
{
	struct unit *unit = container_of(timer, struct unit, turn_timer);

	stop(unit);
	unit->turn_ends_ns = 0;
	hrtimer_forward_now(timer, begin_turn_if_due(unit));
	start(unit);
	return HRTIMER_RESTART;
}

void unit_update(struct unit *unit)
{
	bool wanted = unit->attached && unit->resumed && unit->in_scope && !unit->powered_down;

	if (wanted == unit->running)
		return;
	if (wanted) {
		if (unit->multiplexed)
			hrtimer_start(&unit->turn_timer, begin_turn_if_due(unit),
				      HRTIMER_MODE_REL_PINNED_HARD);
		start(unit);
	} else {
		stop(unit);
		if (unit->multiplexed)
			hrtimer_try_to_cancel(&unit->turn_timer);
	}
}

bool unit_freeze(struct unit *unit)
{
	const struct blip_source *source = unit->recording->source;

	if (!unit->running || !source->freeze)
		return false;
	source->freeze(&unit->base, true);
	return true;
}

void unit_thaw(struct unit *unit)
{
	unit->recording->source->freeze(&unit->base, false);
}

void blip_unit_power_down(struct blip_unit *base)
{
	struct unit *unit = container_of(base, struct unit, base);

	unit->powered_down = true;
	unit_update(unit);
}

void blip_unit_power_up(struct blip_unit *base)
{
	struct unit *unit = container_of(base, struct unit, base);

	unit->powered_down = false;
	unit_update(unit);
}

static int place(struct unit *unit, struct sampler *sampler, struct blip_refusal *refusal)
{
	struct blip_slot *slot = &sampler->slot;
	u64 period = slot->event.period;
	int err;

	slot->counters = 0;
	slot->min_period = 1;
	slot->max_period = BLIP_MAX_PERIOD;
	slot->granularity = 1;
	err = unit->recording->source->place(&unit->base, slot, refusal);
	if (err)
		return err;
	if (!slot->counters) {
		refusal->reason = BLIP_REFUSED_NO_COUNTER;
		return -EINVAL;
	}
	if (!unit->base.checking)
		slot->counters &= ~check_dead_counters(unit->recording, &slot->event);
	if (!slot->counters) {
		refusal->reason = BLIP_REFUSED_NOT_COUNTING;
		return -EIO;
	}
	if (!unit->base.checking && !slot->event.frequency &&
	    (period < slot->min_period || period > slot->max_period)) {
		refusal->reason = BLIP_REFUSED_PERIOD;
		refusal->limit = clamp(period, slot->min_period, slot->max_period);
		return -ERANGE;
	}
	if (!slot->period)
		pace_init(sampler);
	return 0;
}

static void attach_here(void *data)
{
	struct unit_request *request = data;
	struct blip_refusal *refusal = request->argument;
	struct unit *unit = request->unit;
	const struct blip_source *source = unit->recording->source;

	/* The hotplug callback may have run already. */
	if (READ_ONCE(unit->went_down))
		return;
	request->err = source->attach ? source->attach(&unit->base, refusal) : 0;
	if (request->err)
		return;

	for (unsigned int i = 0; i < unit->base.slot_count; i++) {
		request->err = place(unit, &unit->samplers[i], refusal);
		if (request->err) {
			refusal->event = i;
			if (source->detach)
				source->detach(&unit->base);
			return;
		}
	}
	unit->base.active = assign_counters(&unit->base, unit->first_slot);
	unit->multiplexed = hweight_long(unit->base.active) < unit->base.slot_count;
	unit->in_scope = unit->base.checking || target_has(unit->recording, current);
	WRITE_ONCE(unit->attached, true);
	unit_update(unit);
}

int unit_attach(struct unit *unit, struct blip_refusal *refusal)
{
	struct unit_request request = { .unit = unit, .argument = refusal, .err = -ENXIO };

	smp_call_function_single(unit->base.cpu, attach_here, &request, true);
	return request.err;
}

static void flush(struct unit *unit)
{
	for (unsigned int i = 0; i < unit->base.slot_count; i++)
		sampler_flush(&unit->samplers[i]);
}

static void detach_here(void *data)
{
	struct unit *unit = data;

	if (!unit->attached)
		return;
	WRITE_ONCE(unit->attached, false);
	unit_update(unit);
	if (unit->recording->source->detach)
		unit->recording->source->detach(&unit->base);
	flush(unit);
}

void unit_detach(struct unit *unit)
{
	smp_call_function_single(unit->base.cpu, detach_here, unit, true);
}

/* The unit of an offline CPU stands still, so any CPU may act for it. */
static void call(struct unit *unit, smp_call_func_t function, void *argument)
{
	struct unit_request request = { .unit = unit, .argument = argument };

	cpus_read_lock();
	if (smp_call_function_single(unit->base.cpu, function, &request, true))
		function(&request);
	cpus_read_unlock();
}

static void set_resumed_here(void *data)
{
	struct unit_request *request = data;
	struct unit *unit = request->unit;

	unit->resumed = *(bool *)request->argument;
	unit_update(unit);
	if (!unit->resumed)
		flush(unit);
}

void unit_set_resumed(struct unit *unit, bool resumed)
{
	call(unit, set_resumed_here, &resumed);
}

static void read_totals_here(void *data)
{
	struct unit_request *request = data;
	struct blip_totals *totals = request->argument;
	struct unit *unit = request->unit;
	const struct sampler *sampler = &unit->samplers[totals->event];
	bool running = unit->running;

	if (running)
		stop(unit);
	totals->fired = sampler->fired;
	totals->stored = sampler->stored;
	totals->lost = sampler->lost;
	totals->filtered = sampler->filtered;
	totals->idle = sampler->idle;
	totals->throttled = sampler->throttled;
	totals->count = sampler->slot.count;
	totals->enabled_ns = unit->enabled_ns;
	totals->running_ns = sampler->running_ns;
	if (running)
		start(unit);
}

void unit_totals(struct unit *unit, struct blip_totals *totals)
{
	const struct blip_source *source = unit->recording->source;

	call(unit, read_totals_here, totals);
	if (unit->open && source->scale_running)
		totals->running_ns =
			source->scale_running(&unit->base, totals->event, totals->running_ns);
}

int unit_open(struct unit *unit, struct blip_refusal *refusal)
{
	const struct blip_source *source = unit->recording->source;
	int err;

	memset(unit->base.state, 0, source->state_size);
	err = source->open ? source->open(&unit->base, refusal) : 0;
	unit->open = !err;
	return err;
}

void unit_close(struct unit *unit)
{
	if (unit->open && unit->recording->source->close)
		unit->recording->source->close(&unit->base);
	unit->open = false;
}

struct unit *unit_create(struct recording *recording, unsigned int cpu, unsigned int slot_count)
{
	struct unit *unit;
	size_t size = ALIGN(struct_size(unit, samplers, slot_count), SMP_CACHE_BYTES);

	unit = kvzalloc_node(size + recording->source->state_size, GFP_KERNEL_ACCOUNT,
			     cpu_to_node(cpu));
	if (!unit)
		return NULL;
	unit->recording = recording;
	unit->base.cpu = cpu;
	unit->base.slot_count = slot_count;
	unit->base.has_stacks = recording->has_stacks;
	unit->base.state = (void *)unit + size;
	for (unsigned int i = 0; i < slot_count; i++) {
		unit->base.slots[i] = &unit->samplers[i].slot;
		unit->samplers[i].unit = unit;
		unit->samplers[i].index = i;
	}
	hrtimer_setup(&unit->turn_timer, turn_ends, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	return unit;
}

void unit_destroy(struct unit *unit)
{
	kvfree(unit);
}
