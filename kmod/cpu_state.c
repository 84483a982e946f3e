// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpu.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/ktime.h>

#include "assign.h"
#include "compat.h"
#include "cpu_state.h"

#define TURN_NS (4 * NSEC_PER_MSEC)
/* Not a round number of anything, so that turns drift against a periodic program. */
#define TURN_SKEW_NS 37003

/* A call that runs on another CPU. */
struct remote_call {
	struct cpu_state *cpu;
	void *argument;
	int err;
};

static void start(struct cpu_state *cpu)
{
	unsigned int i;

	for_each_set_bit(i, &cpu->base.active, BLIP_MAX_EVENTS) {
		struct event_slot *slot = cpu->base.slots[i];

		slot->true_left = slot->left;
		slot->left = clamp_t(s64, slot->left, slot->min_period, slot->max_period);
		slot->left = ALIGN(slot->left, (s64)slot->granularity);
		slot->loaded = slot->left;
	}
	cpu->running = true;
	cpu->started_ns = ktime_get_mono_fast_ns();
	cpu->started_stack_ns = stack_time_ns();
	cpu->settings->source->start(&cpu->base);
}

static void stop(struct cpu_state *cpu)
{
	u64 elapsed_ns;
	unsigned int i;

	cpu->settings->source->stop(&cpu->base);
	elapsed_ns = cpu_state_elapsed_ns(cpu, ktime_get_mono_fast_ns());
	cpu->running = false;
	cpu->enabled_ns += elapsed_ns;
	for_each_set_bit(i, &cpu->base.active, BLIP_MAX_EVENTS) {
		struct event_sampler *sampler = &cpu->samplers[i];

		sampler->slot.count += sampler->slot.loaded - sampler->slot.left;
		sampler->running_ns += elapsed_ns;
	}
}

/* Turns are measured in running time, so that they also end in a run of short time slices. */
static u64 begin_turn_if_due(struct cpu_state *cpu)
{
	if (cpu->enabled_ns >= cpu->turn_ends_ns) {
		cpu->first_slot = (cpu->first_slot + 1) % cpu->base.slot_count;
		cpu->base.active = assign_counters(&cpu->base, cpu->first_slot);
		cpu->turn_ends_ns = cpu->enabled_ns + TURN_NS + TURN_SKEW_NS;
	}
	return cpu->turn_ends_ns - cpu->enabled_ns;
}

static enum hrtimer_restart turn_ends(struct hrtimer *timer)
{
	struct cpu_state *cpu = container_of(timer, struct cpu_state, turn_timer);

	stop(cpu);
	cpu->turn_ends_ns = 0;
	hrtimer_forward_now(timer, begin_turn_if_due(cpu));
	start(cpu);
	return HRTIMER_RESTART;
}

void cpu_state_update(struct cpu_state *cpu)
{
	bool wanted = cpu->attached && cpu->resumed && cpu->in_scope && !cpu->powered_down;

	if (wanted == cpu->running)
		return;
	if (wanted) {
		if (cpu->multiplexed)
			hrtimer_start(&cpu->turn_timer, begin_turn_if_due(cpu),
				      HRTIMER_MODE_REL_PINNED_HARD);
		start(cpu);
	} else {
		stop(cpu);
		if (cpu->multiplexed)
			hrtimer_try_to_cancel(&cpu->turn_timer);
	}
}

void blip_restart(struct source_cpu *base)
{
	struct cpu_state *cpu = container_of(base, struct cpu_state, base);

	if (!cpu->running)
		return;
	stop(cpu);
	start(cpu);
}

void blip_set_powered(struct source_cpu *base, bool powered)
{
	struct cpu_state *cpu = container_of(base, struct cpu_state, base);

	cpu->powered_down = !powered;
	cpu_state_update(cpu);
}

/* Those on which the check has seen that @event would not be counted. */
static u64 dead_counters(const struct settings *settings, const struct blip_event *event)
{
	/* On general counters, a hypervisor's filter goes by the event. */
	return settings->dead_counters &
	       ~(event->config == settings->dead_config ? 0 : BLIP_GENERAL_COUNTERS);
}

static int init_sampler(struct cpu_state *cpu, struct event_sampler *sampler,
			struct blip_refusal *refusal)
{
	struct event_slot *slot = &sampler->slot;
	u64 period = slot->event.period;
	int err;

	slot->counters = 0;
	slot->min_period = 1;
	slot->max_period = BLIP_MAX_PERIOD;
	slot->granularity = 1;
	err = cpu->settings->source->init_slot(&cpu->base, slot, refusal);
	if (err)
		return err;
	if (!slot->counters)
		return blip_refuse(refusal, BLIP_REFUSED_NO_COUNTER, -EINVAL);
	if (!cpu->base.checking)
		slot->counters &= ~dead_counters(cpu->settings, &slot->event);
	if (!slot->counters)
		return blip_refuse(refusal, BLIP_REFUSED_NOT_COUNTING, -EIO);
	if (!cpu->base.checking && !slot->event.frequency &&
	    (period < slot->min_period || period > slot->max_period)) {
		refusal->limit = clamp(period, slot->min_period, slot->max_period);
		return blip_refuse(refusal, BLIP_REFUSED_PERIOD, -ERANGE);
	}
	/* A CPU that comes back keeps its period. */
	if (!slot->period) {
		period_init(&sampler->period, cpu->cycles_per_ms, sampler->index);
		sampler->counted_ns = sampler->period.reviewed_ns;
	}
	return 0;
}

static void attach_here(void *data)
{
	struct remote_call *call = data;
	struct blip_refusal *refusal = call->argument;
	struct cpu_state *cpu = call->cpu;
	const struct blip_source *source = cpu->settings->source;

	/* The hotplug callback may have run already. */
	if (READ_ONCE(cpu->went_down))
		return;
	call->err = source->attach ? source->attach(&cpu->base, refusal) : 0;
	if (call->err)
		return;

	for (unsigned int i = 0; i < cpu->base.slot_count; i++) {
		call->err = init_sampler(cpu, &cpu->samplers[i], refusal);
		if (call->err) {
			refusal->event = i;
			if (source->detach)
				source->detach(&cpu->base);
			return;
		}
	}
	cpu->base.active = assign_counters(&cpu->base, cpu->first_slot);
	cpu->multiplexed = hweight_long(cpu->base.active) < cpu->base.slot_count;
	cpu->in_scope = cpu->base.checking || is_target(cpu->settings, current);
	cpu->last_target = cpu->in_scope ? current : NULL;
	WRITE_ONCE(cpu->attached, true);
	cpu_state_update(cpu);
}

int cpu_state_attach(struct cpu_state *cpu, struct blip_refusal *refusal)
{
	struct remote_call call = { .cpu = cpu, .argument = refusal, .err = -ENXIO };

	smp_call_function_single(cpu->base.id, attach_here, &call, true);
	return call.err;
}

void sampler_add_throttle(struct event_sampler *sampler, enum blip_throttle_cause cause,
			  u64 first_ns, u64 last_ns, u64 count)
{
	struct blip_throttle *span = &sampler->throttles[cause];

	if (!span->count)
		span->header = (struct blip_record){ sizeof(*span), BLIP_RECORD_THROTTLE,
						     sampler->index, .time_ns = first_ns };
	span->last_ns = last_ns;
	span->count += count;
	span->period = sampler->slot.period;
	span->cause = cause;
	sampler->throttled += count;
}

void sampler_flush_throttle(struct event_sampler *sampler, enum blip_throttle_cause cause,
			    bool final)
{
	struct blip_throttle *span = &sampler->throttles[cause];

	if (ring_write(sampler->cpu->ring, span, sizeof(*span), final))
		span->count = 0;
}

/* Writes the records of missing samples that are still due. The counters stand still. */
static void flush(struct cpu_state *cpu)
{
	for (unsigned int i = 0; i < cpu->base.slot_count; i++) {
		struct event_sampler *sampler = &cpu->samplers[i];

		sampler_count_back_off(sampler, ktime_get_mono_fast_ns());
		ring_flush_loss(cpu->ring, &sampler->loss, true);
		for (unsigned int cause = 0; cause < ARRAY_SIZE(sampler->throttles); cause++) {
			if (sampler->throttles[cause].count)
				sampler_flush_throttle(sampler, cause, true);
		}
	}
}

static void detach_here(void *data)
{
	struct cpu_state *cpu = data;

	if (!cpu->attached)
		return;
	WRITE_ONCE(cpu->attached, false);
	cpu_state_update(cpu);
	if (cpu->settings->source->detach)
		cpu->settings->source->detach(&cpu->base);
	flush(cpu);
}

void cpu_state_detach(struct cpu_state *cpu)
{
	smp_call_function_single(cpu->base.id, detach_here, cpu, true);
}

/* The state of an offline CPU stands still, so any CPU may act for it. */
static void call_remotely(struct cpu_state *cpu, smp_call_func_t function, void *argument)
{
	struct remote_call call = { .cpu = cpu, .argument = argument };

	cpus_read_lock();
	if (smp_call_function_single(cpu->base.id, function, &call, true))
		function(&call);
	cpus_read_unlock();
}

static void set_resumed_here(void *data)
{
	struct remote_call *call = data;
	struct cpu_state *cpu = call->cpu;

	cpu->resumed = *(bool *)call->argument;
	cpu_state_update(cpu);
	if (!cpu->resumed)
		flush(cpu);
}

void cpu_state_set_resumed(struct cpu_state *cpu, bool resumed)
{
	call_remotely(cpu, set_resumed_here, &resumed);
}

static void read_totals_here(void *data)
{
	struct remote_call *call = data;
	struct blip_totals *totals = call->argument;
	struct cpu_state *cpu = call->cpu;
	const struct event_sampler *sampler = &cpu->samplers[totals->event];
	bool running = cpu->running;

	if (running)
		stop(cpu);
	totals->fired = sampler->fired;
	totals->stored = sampler->stored;
	totals->lost = sampler->lost;
	totals->filtered = sampler->filtered;
	totals->idle = sampler->idle;
	totals->throttled = sampler->throttled;
	totals->count = sampler->slot.count;
	totals->enabled_ns = cpu->enabled_ns;
	totals->running_ns = sampler->running_ns;
	if (running)
		start(cpu);
}

void cpu_state_totals(struct cpu_state *cpu, struct blip_totals *totals)
{
	const struct blip_source *source = cpu->settings->source;

	call_remotely(cpu, read_totals_here, totals);
	if (cpu->open && source->scale_running)
		totals->running_ns =
			source->scale_running(&cpu->base, totals->event, totals->running_ns);
}

int cpu_state_open(struct cpu_state *cpu, struct blip_refusal *refusal)
{
	const struct blip_source *source = cpu->settings->source;
	int err;

	memset(cpu->base.state, 0, source->state_size);
	err = source->open ? source->open(&cpu->base, refusal) : 0;
	cpu->open = !err;
	return err;
}

void cpu_state_close(struct cpu_state *cpu)
{
	if (cpu->open && cpu->settings->source->close)
		cpu->settings->source->close(&cpu->base);
	cpu->open = false;
}

struct cpu_state *cpu_state_create(struct settings *settings, unsigned int id,
				   unsigned int slot_count)
{
	struct cpu_state *cpu;
	size_t size = ALIGN(struct_size(cpu, samplers, slot_count), SMP_CACHE_BYTES);

	cpu = kvzalloc_node(size + settings->source->state_size, GFP_KERNEL_ACCOUNT,
			    cpu_to_node(id));
	if (!cpu)
		return NULL;
	cpu->settings = settings;
	cpu->base.id = id;
	cpu->base.slot_count = slot_count;
	cpu->base.has_stacks = settings->has_stacks;
	cpu->base.translates_ids = settings->pid_ns;
	cpu->base.state = (void *)cpu + size;
	cpu->meter.period_count = slot_count;
	for (unsigned int i = 0; i < slot_count; i++) {
		struct event_sampler *sampler = &cpu->samplers[i];

		sampler->cpu = cpu;
		sampler->index = i;
		sampler->period.slot = cpu->base.slots[i] = &sampler->slot;
		sampler->period.meter = &cpu->meter;
		cpu->meter.periods[i] = &sampler->period;
	}
	hrtimer_setup(&cpu->turn_timer, turn_ends, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	return cpu;
}

void cpu_state_destroy(struct cpu_state *cpu)
{
	kvfree(cpu);
}
