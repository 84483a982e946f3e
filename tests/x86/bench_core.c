// SPDX-License-Identifier: GPL-2.0-only
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <cmocka.h>

#include "bench.h"

static const struct blip_source *const source = &blip_pmu_source;

static enum blip_refusal_reason reason_for(int error)
{
	enum blip_refusal_reason reason = bench.refusal.reason;

	assert_int_equal(error < 0, reason != BLIP_REFUSED_NOT);
	bench.refusal.reason = BLIP_REFUSED_NOT;
	return reason;
}

enum blip_refusal_reason bench_acquire(void)
{
	return reason_for(source->acquire(&bench.refusal));
}

enum blip_refusal_reason bench_attach(void)
{
	struct blip_unit *unit = &bench.cpu->unit;

	unit->cpu = smp_processor_id();
	unit->slot_count = 0;
	if (!unit->state)
		unit->state = g_malloc0(source->state_size);
	return reason_for(source->attach(unit, &bench.refusal));
}

enum blip_refusal_reason bench_place(struct blip_event event)
{
	struct blip_unit *unit = &bench.cpu->unit;
	struct blip_slot *slot = &bench.cpu->slots[unit->slot_count].slot;
	enum blip_refusal_reason reason;

	bench.cpu->slots[unit->slot_count] = (struct bench_slot){
		.slot = { .event = event,
			  .min_period = 1,
			  .max_period = BLIP_MAX_PERIOD,
			  .granularity = 1 },
	};
	reason = reason_for(source->place(unit, slot, &bench.refusal));
	if (reason)
		return reason;
	assert_int_equal((slot->min_period | slot->max_period) % slot->granularity, 0);
	slot->period =
		CLAMP(event.period, slot->min_period, slot->max_period) & -(u64)slot->granularity;
	slot->left = slot->period;
	unit->slots[unit->slot_count++] = slot;
	return BLIP_REFUSED_NOT;
}

static u64 counted_by_model(const struct blip_slot *slot)
{
	return slot->counter < MODEL_COUNTERS ? bench.cpu->model.counted[slot->counter] : 0;
}

void bench_start(unsigned long active)
{
	struct bench_cpu *cpu = bench.cpu;
	u64 taken = 0;
	unsigned int i;

	for_each_set_bit(i, &active, BENCH_SLOTS) {
		struct blip_slot *slot = &cpu->slots[i].slot;

		assert_true(slot->counters & ~taken);
		slot->counter = __ffs(slot->counters & ~taken);
		taken |= BIT_ULL(slot->counter);
		slot->left = MAX(slot->left & -(s64)slot->granularity, (s64)slot->min_period);
		slot->loaded = slot->left;
		cpu->slots[i].counted_at_start = counted_by_model(slot);
	}
	cpu->unit.active = active;
	cpu->started = true;
	source->start(&cpu->unit);
}

void bench_stop(void)
{
	struct bench_cpu *cpu = bench.cpu;
	unsigned int i;

	source->stop(&cpu->unit);
	cpu->started = false;
	for_each_set_bit(i, &cpu->unit.active, BENCH_SLOTS) {
		struct bench_slot *own = &cpu->slots[i];
		struct blip_slot *slot = &own->slot;

		own->counted += counted_by_model(slot) - own->counted_at_start;
		slot->count += slot->loaded - slot->left;
		if (slot->left <= 0) {
			own->missed++;
			slot->left = slot->period;
		}
	}
}

void bench_detach(void)
{
	source->detach(&bench.cpu->unit);
	/* AddressSanitizer then catches a handler that still looks at it. */
	g_clear_pointer(&bench.cpu->unit.state, g_free);
}

void bench_release(void)
{
	source->release();
	for (unsigned int i = 0; i < NR_CPUS; i++) {
		bench_switch_to(i);
		bench_spend(bench.max_nmi_latency + 1);
		if (memcmp(&bench.cpu->model.registers, &bench.cpu->at_reset,
			   sizeof(bench.cpu->at_reset)) != 0)
			fail_msg("a register was not restored");
	}
	assert_int_equal(bench.reserved_counters | bench.reserved_selectors, 0);
	assert_false(bench.kvm_is_held_off);
}

static struct bench_slot *take_sample(struct blip_slot *slot, u64 ip)
{
	struct bench_slot *own = (struct bench_slot *)slot;
	struct bench_cpu *cpu = bench.cpu;

	assert_true(cpu->model.in_nmi);
	assert_true(cpu->started && cpu->unit.active & BIT(own - cpu->slots));
	own->samples++;
	own->user_samples += (s64)ip >= 0;
	bench_spend(bench.sample_cycles);
	return own;
}

void blip_overflow(struct blip_slot *slot, struct pt_regs *regs)
{
	take_sample(slot, regs->ip);
}

void blip_overflow_exact(struct blip_slot *slot, struct pt_regs *regs, u64 ip)
{
	struct bench_slot *own = take_sample(slot, ip);

	assert_in_set(ip, ((LargestIntegralType[]){ BENCH_USER_IP, BENCH_KERNEL_IP }), 2);
	own->exact_samples++;
	own->last_exact_ip = ip;
}

void blip_timing_begin(struct blip_unit *unit)
{
	bench.timed_accesses = bench.accesses;
}

void blip_timing_end(struct blip_unit *unit, unsigned int overflows)
{
	bench.timed_accesses = bench.accesses - bench.timed_accesses;
}

void blip_throttled(struct blip_slot *slot, u64 first_ns, u64 last_ns, u64 count)
{
	assert_true(first_ns <= last_ns);
	((struct bench_slot *)slot)->throttled += count;
}
