// SPDX-License-Identifier: GPL-2.0-only
/* The pmu source on arm64: the counters of PMUv3, programmed directly. */
#include <linux/bitfield.h>
#include <linux/cpu_pm.h>
#include <linux/perf_event.h>
#include <linux/topology.h>
#include <asm/cputype.h>
#include <asm/irq_regs.h>
#include <asm/sysreg.h>
#include <asm/virt.h>

#include "source/arm64/irq.h"
#include "source_ops.h"

#define DFR0_PMUVER GENMASK(11, 8)
#define PMUVER_V3P1 4
#define PMUVER_OTHER 15

#define PMCR_ENABLE BIT(0)
#define PMCR_LONG_CYCLES BIT(6)
#define PMCR_COUNTERS GENMASK(15, 11)

#define FILTER_NO_EL1 BIT(31)
#define FILTER_NO_EL0 BIT(30)
#define FILTER_EL2 BIT(27)

#define EVENT_CYCLES 0x11
#define EVENT_CHAIN 0x1e
#define EVENT_EXTENDED 0x4000

#define NVIDIA_PART_OLYMPUS 0x010

/* The number of the cycle counter in the registers that have a bit for each counter. */
#define CYCLE_COUNTER 31
#define ALL_COUNTERS GENMASK(31, 0)

/* Overflows are taken at 32 bits, and half of that range tells "not yet" from "already". */
#define MAX_EVENT_PERIOD S32_MAX

struct saved_registers {
	u64 control;
	u64 enabled;
	u64 interrupts;
	u64 selected;
	u64 types[CYCLE_COUNTER + 1];
	u64 values[CYCLE_COUNTER + 1];
};

struct cpu_pmu {
	unsigned long running; /* a bit for each counter */
	struct event_slot *slots[CYCLE_COUNTER + 1];
	struct source_cpu *cpu; /* NULL unless attached */
	unsigned long present;
};

static DEFINE_PER_CPU(struct cpu_pmu, cpu_pmus);

static unsigned int pmu_version(void)
{
	return FIELD_GET(DFR0_PMUVER, read_sysreg(id_aa64dfr0_el1));
}

static void select_counter(unsigned int counter)
{
	write_sysreg(counter, pmselr_el0);
	isb();
}

static void write_counter(unsigned int counter, u64 type, u64 value)
{
	if (counter == CYCLE_COUNTER) {
		write_sysreg(type, pmccfiltr_el0);
		write_sysreg(value, pmccntr_el0);
	} else {
		select_counter(counter);
		write_sysreg(type, pmxevtyper_el0);
		write_sysreg(value, pmxevcntr_el0);
	}
}

static void read_counter(unsigned int counter, u64 *type, u64 *value)
{
	if (counter == CYCLE_COUNTER) {
		*type = read_sysreg(pmccfiltr_el0);
		*value = read_sysreg(pmccntr_el0);
	} else {
		select_counter(counter);
		*type = read_sysreg(pmxevtyper_el0);
		*value = read_sysreg(pmxevcntr_el0);
	}
}

/* Negative before the overflow, and the overshoot after it. */
static s64 read_position(unsigned int counter)
{
	if (counter == CYCLE_COUNTER)
		return read_sysreg(pmccntr_el0);
	select_counter(counter);
	return (s32)read_sysreg(pmxevcntr_el0);
}

static noinline void handle_event_counters(struct cpu_pmu *pmu, unsigned long overflowed)
{
	unsigned int counter;

	for_each_set_bit(counter, &overflowed, CYCLE_COUNTER) {
		struct event_slot *slot = pmu->slots[counter];
		u32 overshoot = read_position(counter);

		blip_overflow(slot, get_irq_regs());
		write_sysreg((u32)-blip_reload(slot, overshoot), pmxevcntr_el0);
	}
}

/*
 * The counters run on through a cheap sample, as stopping them would cost more than it tells. The
 * one that overflowed is read before it, so its reload drops what the sample added.
 */
static __always_inline unsigned long sample_overflows(struct cpu_pmu *pmu)
{
	unsigned long overflowed = read_sysreg(pmovsclr_el0);

	write_sysreg(overflowed, pmovsclr_el0);
	overflowed &= pmu->running;
	if (likely(overflowed & BIT(CYCLE_COUNTER))) {
		struct event_slot *slot = pmu->slots[CYCLE_COUNTER];
		u64 overshoot = read_sysreg(pmccntr_el0);

		blip_overflow(slot, get_irq_regs());
		write_sysreg(-blip_reload(slot, overshoot), pmccntr_el0);
	}
	if (unlikely(overflowed & ~BIT(CYCLE_COUNTER)))
		handle_event_counters(pmu, overflowed);
	/* The line must have fallen before the end of the interrupt. */
	isb();
	return overflowed;
}

static noinline void sample_overflows_timed(struct cpu_pmu *pmu)
{
	blip_timing_begin(pmu->cpu);
	blip_timing_end(pmu->cpu, hweight_long(sample_overflows(pmu)));
}

static irqreturn_t handle_overflow(int irq, void *data)
{
	struct cpu_pmu *pmu = data;

	if (unlikely(pmu->cpu && pmu->cpu->wants_timing))
		sample_overflows_timed(pmu);
	else
		sample_overflows(pmu);
	/* Also without an overflow: a stop may have cleared one whose interrupt was on its way. */
	return IRQ_HANDLED;
}

static void quiesce(void)
{
	write_sysreg(ALL_COUNTERS, pmcntenclr_el0);
	write_sysreg(ALL_COUNTERS, pmintenclr_el1);
	isb();
	write_sysreg(ALL_COUNTERS, pmovsclr_el0);
}

static void reset(const struct cpu_pmu *pmu)
{
	quiesce();
	write_sysreg(pmu->present, pmintenset_el1);
	write_sysreg(PMCR_ENABLE | PMCR_LONG_CYCLES, pmcr_el0);
	isb();
}

/* A deep idle state leaves every register unknown. */
static int power_changes(struct notifier_block *block, unsigned long action, void *unused)
{
	struct cpu_pmu *pmu = this_cpu_ptr(&cpu_pmus);

	if (!pmu->cpu)
		return NOTIFY_DONE;
	if (action == CPU_PM_ENTER) {
		blip_set_powered(pmu->cpu, false);
	} else if (action == CPU_PM_EXIT || action == CPU_PM_ENTER_FAILED) {
		blip_set_powered(pmu->cpu, false);
		reset(pmu);
		blip_set_powered(pmu->cpu, true);
	}
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_changes };

static int require_pmuv3(struct blip_refusal *refusal)
{
	unsigned int version = pmu_version();

	if (version && version != PMUVER_OTHER)
		return 0;
	refusal->reason = version ? BLIP_REFUSED_UNKNOWN_PMU : BLIP_REFUSED_NO_PMU;
	return -ENODEV;
}

static int pmu_acquire(struct blip_refusal *refusal)
{
	return require_pmuv3(refusal) ?: cpu_pm_register_notifier(&power_notifier);
}

static void pmu_release(void)
{
	cpu_pm_unregister_notifier(&power_notifier);
	/* The chain is walked under RCU, and this module may be unloaded next. */
	synchronize_rcu_expedited();
}

static int pmu_open(struct source_cpu *cpu, struct blip_refusal *refusal)
{
	return pmu_irq_request(cpu->id, handle_overflow, &cpu_pmus, refusal);
}

static void pmu_close(struct source_cpu *cpu)
{
	pmu_irq_free(cpu->id, &cpu_pmus);
}

static int pmu_attach(struct source_cpu *cpu, struct blip_refusal *refusal)
{
	struct cpu_pmu *pmu = this_cpu_ptr(&cpu_pmus);
	struct saved_registers *saved = cpu->state;
	unsigned int counter;
	int err = require_pmuv3(refusal);

	if (err)
		return err;
	saved->control = read_sysreg(pmcr_el0);
	saved->enabled = read_sysreg(pmcntenset_el0);
	saved->interrupts = read_sysreg(pmintenset_el1);
	saved->selected = read_sysreg(pmselr_el0);
	if (saved->control & PMCR_ENABLE && saved->enabled)
		return blip_refuse(refusal, BLIP_REFUSED_FIRMWARE_OWNS, -EBUSY);

	pmu->present = (BIT(FIELD_GET(PMCR_COUNTERS, saved->control)) - 1) | BIT(CYCLE_COUNTER);
	for_each_set_bit(counter, &pmu->present, CYCLE_COUNTER + 1)
		read_counter(counter, &saved->types[counter], &saved->values[counter]);
	pmu->cpu = cpu;
	reset(pmu);
	pmu_irq_enable();
	return 0;
}

static void pmu_detach(struct source_cpu *cpu)
{
	struct cpu_pmu *pmu = this_cpu_ptr(&cpu_pmus);
	const struct saved_registers *saved = cpu->state;
	unsigned int counter;

	quiesce();
	pmu_irq_disable();
	pmu->cpu = NULL;
	for_each_set_bit(counter, &pmu->present, CYCLE_COUNTER + 1)
		write_counter(counter, saved->types[counter], saved->values[counter]);
	write_sysreg(saved->selected, pmselr_el0);
	write_sysreg(saved->control, pmcr_el0);
	isb();
	write_sysreg(saved->enabled, pmcntenset_el0);
	write_sysreg(saved->interrupts, pmintenset_el1);
}

/* The processor lists which of the common events it has; the others cannot be checked. */
static bool event_exists(u64 number)
{
	u64 common = number & ~EVENT_EXTENDED;
	u64 listed;

	if (number > (pmu_version() >= PMUVER_V3P1 ? 0xffff : 0x3ff) || number == EVENT_CHAIN)
		return false;
	if (common >= 64)
		return true;
	listed = common < 32 ? read_sysreg(pmceid0_el0) : read_sysreg(pmceid1_el0);
	return listed & BIT_ULL(common % 32 + (number & EVENT_EXTENDED ? 32 : 0));
}

static u64 privilege_filter(u32 flags)
{
	u64 filter = flags & BLIP_EVENT_USER ? 0 : FILTER_NO_EL0;

	if (!(flags & BLIP_EVENT_KERNEL))
		return filter | FILTER_NO_EL1;
	return filter | (is_kernel_in_hyp_mode() ? FILTER_EL2 : 0);
}

/*
 * With SMT the cycle counter follows the core's clock, so it runs on while this thread idles and a
 * sibling works. On Olympus it may run in any idle state. An event counter does neither.
 */
static bool cycle_counter_runs_in_idle(unsigned int cpu)
{
	return cpu_topology[cpu].thread_id != -1 ||
	       (read_cpuid_implementor() == ARM_CPU_IMP_NVIDIA &&
		read_cpuid_part_number() == NVIDIA_PART_OLYMPUS);
}

static u64 usable_cycle_counter(const struct source_cpu *cpu)
{
	return cycle_counter_runs_in_idle(cpu->id) ? 0 : BIT_ULL(BLIP_FIXED_COUNTER(0));
}

static int pmu_init_slot(struct source_cpu *cpu, struct event_slot *slot,
			 struct blip_refusal *refusal)
{
	const struct blip_event *event = &slot->event;
	bool is_cycles = event->config == EVENT_CYCLES;

	if (event->flags & BLIP_EVENT_PRECISE)
		return blip_refuse(refusal, BLIP_REFUSED_PRECISE, -EOPNOTSUPP);
	if (event->type != PERF_TYPE_RAW || event->config1 ||
	    !(is_cycles || event_exists(event->config)))
		return blip_refuse(refusal, BLIP_REFUSED_EVENT, -ENOENT);
	slot->selector = event->config | privilege_filter(event->flags);
	slot->counters = is_cycles ? event->counters & usable_cycle_counter(cpu) : 0;
	/* Only the cycle counter is wide enough for a longer period. */
	if (slot->counters && event->period > MAX_EVENT_PERIOD)
		return 0;
	if (event_exists(event->config))
		slot->counters |=
			event->counters & this_cpu_ptr(&cpu_pmus)->present & ~BIT(CYCLE_COUNTER);
	slot->max_period = MAX_EVENT_PERIOD;
	return 0;
}

static void pmu_start(struct source_cpu *cpu)
{
	struct cpu_pmu *pmu = this_cpu_ptr(&cpu_pmus);
	unsigned int i;

	for_each_set_bit(i, &cpu->active, BLIP_MAX_EVENTS) {
		struct event_slot *slot = cpu->slots[i];
		unsigned int counter = min_t(u32, slot->counter, CYCLE_COUNTER);

		if (counter == CYCLE_COUNTER)
			write_counter(counter, slot->selector & ~EVENT_CYCLES, -slot->left);
		else
			write_counter(counter, slot->selector, (u32)-slot->left);
		pmu->slots[counter] = slot;
		pmu->running |= BIT(counter);
	}
	isb();
	write_sysreg(pmu->running, pmcntenset_el0);
}

static void pmu_stop(struct source_cpu *cpu)
{
	struct cpu_pmu *pmu = this_cpu_ptr(&cpu_pmus);
	unsigned int counter;

	write_sysreg(pmu->running, pmcntenclr_el0);
	isb();
	for_each_set_bit(counter, &pmu->running, CYCLE_COUNTER + 1)
		pmu->slots[counter]->left = -read_position(counter);
	write_sysreg(pmu->running, pmovsclr_el0);
	pmu->running = 0;
}

static void pmu_freeze(struct source_cpu *cpu, bool frozen)
{
	unsigned long running = this_cpu_ptr(&cpu_pmus)->running;

	if (frozen)
		write_sysreg(running, pmcntenclr_el0);
	else
		write_sysreg(running, pmcntenset_el0);
	isb();
}

static bool pmu_event_for_check(const struct source_cpu *cpu, unsigned int step,
				struct blip_event *event)
{
	event->type = PERF_TYPE_RAW;
	event->config = EVENT_CYCLES;
	event->counters = usable_cycle_counter(cpu) ?: ALL_COUNTERS;
	event->flags |= BLIP_EVENT_CYCLES;
	return !step;
}

const struct blip_source blip_pmu_source = {
	.exclusive = true,
	.state_size = sizeof(struct saved_registers),
	.acquire = pmu_acquire,
	.release = pmu_release,
	.open = pmu_open,
	.close = pmu_close,
	.attach = pmu_attach,
	.detach = pmu_detach,
	.init_slot = pmu_init_slot,
	.start = pmu_start,
	.stop = pmu_stop,
	.freeze = pmu_freeze,
	.event_for_check = pmu_event_for_check,
};
