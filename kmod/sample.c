// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns an overflow into a record in the ring, and measures what that costs.
 *
 * It may run in an NMI, and every instruction counts. source_ops.h declares what the sources call.
 */
#include <linux/hardirq.h>
#include <linux/ptrace.h>
#include <linux/ktime.h>
#include <linux/perf_event.h>

#include "sample.h"
#include "walk/walk_output.h"

/* A long back-off is reported in spans of about this length. */
#define THROTTLE_SPAN_NS (NSEC_PER_SEC / 2)

void blip_timing_begin(struct source_cpu *base)
{
	base->wants_timing = false;
	container_of(base, struct cpu_state, base)->timed_from_ns = ktime_get_mono_fast_ns();
}

void blip_timing_end(struct source_cpu *base, unsigned int overflows)
{
	struct cpu_state *cpu = container_of(base, struct cpu_state, base);
	u64 each_ns = ns_between(cpu->timed_from_ns, ktime_get_mono_fast_ns()) / (overflows ?: 1);

	if (overflows)
		cpu->handler_ns = ns_between(cpu->stack_sample_ns, each_ns);
}

/* The cost of a sample with stacks varies too much to be judged from one in a few. Returns it. */
static u64 charge_stack_sample(struct event_sampler *sampler, u64 start_ns)
{
	struct cpu_state *cpu = sampler->cpu;

	cpu->stack_sample_ns = ns_between(start_ns, ktime_get_mono_fast_ns());
	period_charge(&sampler->period, cpu->stack_sample_ns);
	if (cpu->meter.busy_ns >= METER_BUSY_NS)
		sampler->period.countdown = 1;
	return cpu->stack_sample_ns;
}

/* What a sample costs beyond charge_stack_sample(). This one has taken @spent_ns so far. */
static u64 uncharged_cost(const struct event_sampler *sampler, u64 spent_ns)
{
	const struct settings *settings = sampler->cpu->settings;
	u64 inside_ns = max(sampler->cpu->handler_ns, settings->has_stacks ? 0 : spent_ns);

	if (sampler->slot.event.type == PERF_TYPE_SOFTWARE)
		return settings->interrupt_ns + inside_ns;
	return max_t(u64, settings->interrupt_ns + inside_ns, settings->overflow_ns);
}

void sample_review(struct event_sampler *sampler, u64 start_ns, u64 rate_end_ns, u64 now_ns)
{
	const struct blip_throttle *span = &sampler->throttles[BLIP_THROTTLE_MODULE];
	u64 samples = sampler->fired - sampler->period.fired - sampler->batched;
	u64 running_ns = sampler->running_ns;
	struct cpu_state *cpu = sampler->cpu;
	bool changed;

	sampler->batched = 0;
	if (cpu->base.checking)
		return;
	period_charge(&sampler->period,
		      samples * uncharged_cost(sampler, ns_between(start_ns, rate_end_ns)));
	cpu->base.wants_timing = true;
	sampler_count_back_off(sampler, start_ns);
	if (sampler->slot.event.frequency && cpu->running)
		running_ns += cpu_state_elapsed_ns(cpu, rate_end_ns);
	changed = period_review(&sampler->period, sampler->fired, running_ns, start_ns, now_ns);
	if (span->count && (changed || start_ns - span->header.time_ns > THROTTLE_SPAN_NS))
		sampler_flush_throttle(sampler, BLIP_THROTTLE_MODULE, false);
}

/* Charges the last few samples and reviews the period, in one that began at @start_ns. */
static noinline void review(struct event_sampler *sampler, u64 start_ns)
{
	u64 now_ns = ktime_get_mono_fast_ns();

	sample_review(sampler, start_ns, now_ns, now_ns);
}

static noinline void lose(struct event_sampler *sampler, u64 time_ns, u64 period)
{
	sampler->lost++;
	ring_count_loss(&sampler->loss, sampler->index, time_ns, period);
}

noinline void sample_translate_ids(struct blip_sample *sample, struct pid_namespace *pid_ns)
{
	sample->pid = task_tgid_nr_ns(current, pid_ns);
	sample->tid = task_pid_nr_ns(current, pid_ns);
}

static __always_inline bool store_plain(struct event_sampler *sampler,
					const struct settings *settings,
					const struct overflow *overflow)
{
	struct ring *ring = sampler->cpu->ring;
	struct blip_sample *sample = ring_claim(ring, sizeof(*sample));

	if (unlikely(!sample))
		return false;
	fill_sample(sample, sampler, settings, overflow, sizeof(*sample));
	ring_commit(ring);
	return true;
}

static __always_inline bool store_with_stack(struct event_sampler *sampler,
					     const struct settings *settings,
					     struct overflow *overflow)
{
	const u32 head_size = sizeof(struct blip_sample);
	struct ring *ring = sampler->cpu->ring;
	struct stack_plan plan = stack_plan(settings, overflow->regs, overflow->flags);
	struct ring_span span;
	bool frozen;
	void *end;

	if (!ring_claim_span(ring, &span, head_size + plan.min_size, head_size + plan.max_size))
		return false;
	frozen = stack_is_slow(&plan) && cpu_state_freeze(sampler->cpu);
	if (likely(!plan.walker)) {
		end = stack_write(&plan, span.start + head_size, span.end);
	} else {
		end = walk_write_with_stack(&plan, ring, span.start + head_size, span.end);
		overflow->flags |= BLIP_SAMPLE_WALK;
	}
	if (frozen)
		cpu_state_thaw(sampler->cpu);
	overflow->flags |= BLIP_SAMPLE_STACK;
	if (plan.is_main_stack && settings->flags & BLIP_CONFIG_MARK_MAIN_STACK)
		overflow->flags |= BLIP_SAMPLE_MAIN_STACK;
	fill_sample(span.start, sampler, settings, overflow,
		    ring_trim_span(ring, &span, end - span.start));
	ring_commit(ring);
	return true;
}

/* Interrupts that an idle CPU serves are work like any other. */
static bool in_idle_loop(void)
{
	return is_idle_task(current) && !in_serving_softirq() && hardirq_count() <= HARDIRQ_OFFSET;
}

static __always_inline bool is_wanted(struct event_sampler *sampler,
				      const struct settings *settings, struct overflow *overflow)
{
	if (likely(!(overflow->flags & BLIP_SAMPLE_KERNEL))) {
		if (unlikely(!(sampler->modes & BLIP_EVENT_USER)))
			return false;
	} else {
		if (in_idle_loop() && !(settings->flags & BLIP_CONFIG_IDLE)) {
			sampler->idle++;
			return false;
		}
		if (!(sampler->modes & BLIP_EVENT_KERNEL))
			return false;
		if (current->flags & PF_VCPU)
			overflow->flags |= BLIP_SAMPLE_GUEST;
	}
	if (likely(settings->scope == BLIP_SCOPE_ALL))
		return true;
	/* A task may have left the cgroup since its batch was recorded. */
	return is_target(settings, current) ||
	       (overflow->is_batched && sampler->cpu->last_target == current);
}

static __always_inline void store_sample(struct event_sampler *sampler, struct overflow *overflow,
					 bool with_stack)
{
	const struct settings *settings = sampler->cpu->settings;

	sampler->fired++;
	if (unlikely(!is_wanted(sampler, settings, overflow))) {
		sampler->filtered++;
		return;
	}
	if (unlikely(sampler->loss.count))
		ring_flush_loss(sampler->cpu->ring, &sampler->loss, false);
	if (likely(with_stack ? store_with_stack(sampler, settings, overflow) :
				store_plain(sampler, settings, overflow)))
		sampler->stored++;
	else
		lose(sampler, overflow->time_ns, overflow->period);
}

void sample_store(struct event_sampler *sampler, struct overflow *overflow)
{
	store_sample(sampler, overflow, false);
}

static __always_inline void take_sample(struct event_sampler *sampler, struct overflow *overflow,
					bool with_stack)
{
	u64 stack_ns = with_stack ? stack_time_ns() : 0;

	overflow->time_ns = ktime_get_mono_fast_ns();
	store_sample(sampler, overflow, with_stack);
	if (with_stack)
		stack_time_add(stack_ns, charge_stack_sample(sampler, overflow->time_ns));
	if (unlikely(!--sampler->period.countdown ||
		     overflow->time_ns > sampler->period.deadline_ns))
		review(sampler, overflow->time_ns);
}

noinline void sample_take(struct event_slot *slot, struct pt_regs *regs, u64 ip, u64 period,
			  u16 flags)
{
	struct overflow overflow = { .regs = regs, .ip = ip, .period = period, .flags = flags };
	struct event_sampler *sampler = sampler_of(slot);

	take_sample(sampler, &overflow, sampler->cpu->settings->has_stacks);
}

static __always_inline u16 mode_flag(struct pt_regs *regs)
{
	return user_mode(regs) ? 0 : BLIP_SAMPLE_KERNEL;
}

/* The commonest case has a copy of its own, without the tests and registers of the others. */
void blip_overflow(struct event_slot *slot, struct pt_regs *regs)
{
	struct overflow overflow = { .ip = instruction_pointer(regs), .period = slot->period };
	struct event_sampler *sampler = sampler_of(slot);

	if (likely(user_mode(regs) && !sampler->cpu->settings->has_stacks))
		take_sample(sampler, &overflow, false);
	else
		sample_take(slot, regs, overflow.ip, overflow.period, mode_flag(regs));
}

/*
 * The interrupt may have come in another mode than the instruction. IBS also tags a KVM guest's
 * instructions, whose addresses must not be taken for the host's.
 */
static u16 exact_flags(u64 ip)
{
	return current->flags & PF_VCPU ? BLIP_SAMPLE_KERNEL : host_exact_flags(ip);
}

void blip_overflow_exact(struct event_slot *slot, struct pt_regs *regs, u64 ip)
{
	u16 flags = exact_flags(ip);

	sample_take(slot, regs, flags & BLIP_SAMPLE_EXACT ? ip : instruction_pointer(regs),
		    slot->period, flags);
}

void blip_overflow_after(struct event_slot *slot, struct pt_regs *regs, u64 period, bool exact)
{
	sampler_of(slot)->period.lag += period - slot->period;
	sample_take(slot, regs, instruction_pointer(regs), period,
		    exact ? exact_flags(instruction_pointer(regs)) : mode_flag(regs));
}

bool blip_overflow_is_slow(struct event_slot *slot, struct pt_regs *regs)
{
	struct stack_plan plan = stack_plan(sampler_of(slot)->cpu->settings, regs, mode_flag(regs));

	return stack_is_slow(&plan);
}

bool blip_slot_is_wanted(struct event_slot *slot)
{
	const struct cpu_state *cpu = sampler_of(slot)->cpu;

	return cpu->attached && cpu->resumed && is_target(cpu->settings, current);
}

void blip_throttled(struct event_slot *slot, u64 first_ns, u64 last_ns, u64 count)
{
	struct event_sampler *sampler = sampler_of(slot);

	if (sampler->cpu->base.checking)
		return;
	sampler_add_throttle(sampler, BLIP_THROTTLE_KERNEL, first_ns, last_ns, count);
	sampler_flush_throttle(sampler, BLIP_THROTTLE_KERNEL, false);
}

void blip_halted(struct event_slot *slot, u64 halted_ns)
{
	period_note_halt(&sampler_of(slot)->period, halted_ns);
}
