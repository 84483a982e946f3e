// SPDX-License-Identifier: GPL-2.0-only
/* The path from an overflow to the ring. It may run in an NMI, and every instruction counts. */
#include <linux/hardirq.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/ktime.h>

#include "recording.h"
#include "ring.h"
#include "stack.h"
#include "unit.h"

struct hit {
	struct pt_regs *regs;
	u64 time_ns;
	u64 ip;
	u64 period;
	u16 flags;
};

static __always_inline void fill_header(struct blip_record *header, const struct sampler *sampler,
					u8 type, u32 size, u16 flags, u64 time_ns)
{
	header->size = size;
	header->type = type;
	header->event = sampler->index;
	header->flags = flags;
	header->time_ns = time_ns;
}

static void extend_gap(struct gap *gap, u64 first_ns, u64 last_ns, u64 count)
{
	if (!gap->count)
		gap->first_ns = first_ns;
	gap->last_ns = last_ns;
	gap->count += count;
}

static noinline void lose(struct sampler *sampler, u64 time_ns, u64 period)
{
	sampler->lost++;
	extend_gap(&sampler->loss, time_ns, time_ns, 1);
	sampler->loss.weight += period;
}

static void *claim_for_gap(struct ring *ring, u32 size, bool final)
{
	return final ? ring_claim_spare(ring, size) : ring_claim(ring, size);
}

static noinline void flush_loss(struct sampler *sampler, bool final)
{
	struct ring *ring = sampler->unit->ring;
	struct gap *loss = &sampler->loss;
	struct blip_lost *record = claim_for_gap(ring, sizeof(*record), final);

	if (!record)
		return;
	fill_header(&record->header, sampler, BLIP_RECORD_LOST, sizeof(*record), 0, loss->first_ns);
	record->last_ns = loss->last_ns;
	record->count = loss->count;
	record->weight = loss->weight;
	ring_commit(ring);
	*loss = (struct gap){};
}

void sampler_flush_throttle(struct sampler *sampler, enum blip_throttle_cause cause, bool final)
{
	struct ring *ring = sampler->unit->ring;
	struct gap *span = &sampler->throttles[cause];
	struct blip_throttle *record = claim_for_gap(ring, sizeof(*record), final);

	if (!record)
		return;
	fill_header(&record->header, sampler, BLIP_RECORD_THROTTLE, sizeof(*record), 0,
		    span->first_ns);
	record->last_ns = span->last_ns;
	record->count = span->count;
	record->period = span->weight;
	record->cause = cause;
	record->reserved = 0;
	ring_commit(ring);
	*span = (struct gap){};
}

void sampler_add_throttle(struct sampler *sampler, enum blip_throttle_cause cause, u64 first_ns,
			  u64 last_ns, u64 count)
{
	sampler->throttled += count;
	extend_gap(&sampler->throttles[cause], first_ns, last_ns, count);
	sampler->throttles[cause].weight = sampler->slot.period;
}

void blip_throttled(struct blip_slot *slot, u64 first_ns, u64 last_ns, u64 count)
{
	struct sampler *sampler = sampler_of(slot);

	if (sampler->unit->base.checking)
		return;
	sampler_add_throttle(sampler, BLIP_THROTTLE_KERNEL, first_ns, last_ns, count);
	sampler_flush_throttle(sampler, BLIP_THROTTLE_KERNEL, false);
}

void sampler_flush(struct sampler *sampler)
{
	pace_count_back_off(sampler, ktime_get_mono_fast_ns());
	if (sampler->loss.count)
		flush_loss(sampler, true);
	for (unsigned int cause = 0; cause < ARRAY_SIZE(sampler->throttles); cause++) {
		if (sampler->throttles[cause].count)
			sampler_flush_throttle(sampler, cause, true);
	}
}

static noinline void translate_ids(struct blip_sample *sample, struct pid_namespace *pid_ns)
{
	sample->pid = task_tgid_nr_ns(current, pid_ns);
	sample->tid = task_pid_nr_ns(current, pid_ns);
}

static __always_inline void fill_sample(struct blip_sample *sample, const struct sampler *sampler,
					const struct recording *recording, const struct hit *hit,
					u32 size)
{
	struct task_struct *task = current;

	fill_header(&sample->header, sampler, BLIP_RECORD_SAMPLE, size, hit->flags, hit->time_ns);
	sample->ip = hit->ip;
	sample->period = hit->period;
	if (unlikely(recording->pid_ns)) {
		translate_ids(sample, recording->pid_ns);
	} else {
		sample->pid = task->tgid;
		sample->tid = task->pid;
	}
}

static __always_inline bool store_plain(struct sampler *sampler, const struct recording *recording,
					const struct hit *hit)
{
	struct ring *ring = sampler->unit->ring;
	struct blip_sample *sample = ring_claim(ring, sizeof(*sample));

	if (unlikely(!sample))
		return false;
	fill_sample(sample, sampler, recording, hit, sizeof(*sample));
	ring_commit(ring);
	return true;
}

static __always_inline bool store_with_stack(struct sampler *sampler,
					     const struct recording *recording, struct hit *hit)
{
	const u32 head_size = sizeof(struct blip_sample);
	struct ring *ring = sampler->unit->ring;
	struct stack_plan plan;
	struct ring_span span;
	bool frozen;
	void *end;

	stack_plan(&plan, recording, hit->regs, hit->flags);
	if (!ring_claim_span(ring, &span, head_size + plan.least, head_size + plan.most))
		return false;
	frozen = stack_is_dear(&plan) && unit_freeze(sampler->unit);
	end = stack_write(&plan, span.start + head_size, span.end);
	if (frozen)
		unit_thaw(sampler->unit);
	hit->flags |= BLIP_SAMPLE_STACK;
	if (plan.is_main_stack && recording->flags & BLIP_CONFIG_MARK_MAIN_STACK)
		hit->flags |= BLIP_SAMPLE_MAIN_STACK;
	fill_sample(span.start, sampler, recording, hit,
		    ring_trim_span(ring, &span, end - span.start));
	ring_commit(ring);
	return true;
}

/* Interrupts that an idle CPU serves are work like any other. */
static bool hit_idle_loop(void)
{
	return is_idle_task(current) && !in_serving_softirq() && hardirq_count() <= HARDIRQ_OFFSET;
}

static __always_inline bool is_wanted(struct sampler *sampler, const struct recording *recording,
				      struct hit *hit)
{
	if (likely(!(hit->flags & BLIP_SAMPLE_KERNEL))) {
		if (unlikely(!(sampler->modes & BLIP_EVENT_USER)))
			return false;
	} else {
		if (hit_idle_loop() && !(recording->flags & BLIP_CONFIG_IDLE)) {
			sampler->idle++;
			return false;
		}
		if (!(sampler->modes & BLIP_EVENT_KERNEL))
			return false;
		if (current->flags & PF_VCPU)
			hit->flags |= BLIP_SAMPLE_GUEST;
	}
	return likely(recording->scope == BLIP_SCOPE_ALL) || target_has(recording, current);
}

static __always_inline void take(struct sampler *sampler, struct hit *hit, bool with_stack)
{
	const struct recording *recording = sampler->unit->recording;
	u64 own_ns = with_stack ? own_time_ns() : 0;

	hit->time_ns = ktime_get_mono_fast_ns();
	sampler->fired++;
	if (likely(is_wanted(sampler, recording, hit))) {
		if (unlikely(sampler->loss.count))
			flush_loss(sampler, false);
		if (likely(with_stack ? store_with_stack(sampler, recording, hit) :
					store_plain(sampler, recording, hit)))
			sampler->stored++;
		else
			lose(sampler, hit->time_ns, hit->period);
	} else {
		sampler->filtered++;
	}
	if (with_stack)
		own_time_add(own_ns, pace_charge(sampler, hit->time_ns));
	if (unlikely(!--sampler->pace.countdown || hit->time_ns > sampler->pace.deadline_ns))
		pace_review(sampler, hit->time_ns);
}

static noinline void take_any(struct blip_slot *slot, struct pt_regs *regs, u64 ip, u64 period,
			      u16 flags)
{
	struct hit hit = { .regs = regs, .ip = ip, .period = period, .flags = flags };
	struct sampler *sampler = sampler_of(slot);

	take(sampler, &hit, sampler->unit->recording->has_stacks);
}

static __always_inline u16 mode_flag(struct pt_regs *regs)
{
	return user_mode(regs) ? 0 : BLIP_SAMPLE_KERNEL;
}

/* The commonest case has a copy of its own, without the tests and registers of the others. */
void blip_overflow(struct blip_slot *slot, struct pt_regs *regs)
{
	struct hit hit = { .ip = instruction_pointer(regs), .period = slot->period };
	struct sampler *sampler = sampler_of(slot);

	if (likely(user_mode(regs) && !sampler->unit->recording->has_stacks))
		take(sampler, &hit, false);
	else
		take_any(slot, regs, hit.ip, hit.period, mode_flag(regs));
}

/*
 * The interrupt may have come in another mode than the instruction. IBS also tags a KVM guest's
 * instructions, whose addresses must not be taken for the host's.
 */
static u16 exact_flags(u64 ip)
{
	if (current->flags & PF_VCPU)
		return BLIP_SAMPLE_KERNEL;
	return BLIP_SAMPLE_EXACT | ((s64)ip < 0 ? BLIP_SAMPLE_KERNEL : 0);
}

void blip_overflow_exact(struct blip_slot *slot, struct pt_regs *regs, u64 ip)
{
	u16 flags = exact_flags(ip);

	take_any(slot, regs, flags & BLIP_SAMPLE_EXACT ? ip : instruction_pointer(regs),
		 slot->period, flags);
}

void blip_overflow_after(struct blip_slot *slot, struct pt_regs *regs, u64 period, bool exact)
{
	sampler_of(slot)->pace.lag += period - slot->period;
	take_any(slot, regs, instruction_pointer(regs), period,
		 exact ? exact_flags(instruction_pointer(regs)) : mode_flag(regs));
}

bool blip_overflow_is_dear(struct blip_slot *slot, struct pt_regs *regs)
{
	struct stack_plan plan;

	stack_plan(&plan, sampler_of(slot)->unit->recording, regs, mode_flag(regs));
	return stack_is_dear(&plan);
}

bool blip_slot_is_wanted(struct blip_slot *slot)
{
	const struct unit *unit = sampler_of(slot)->unit;

	return unit->attached && unit->resumed && target_has(unit->recording, current);
}
