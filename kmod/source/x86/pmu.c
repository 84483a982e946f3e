// SPDX-License-Identifier: GPL-2.0-only
/* The pmu source on x86-64: reserves the PMU, and passes operations and NMIs to its counters. */
#include "source/x86/driver.h"

#define NMI_NAME "blip"

/* How long an NMI without an overflow is taken for the late one of an earlier overflow. */
#define LATE_NMI_NS (100 * NSEC_PER_MSEC)

struct x86_state {
	struct x86_counters counters;
	struct x86_ibs ibs;
};

static const struct {
	char name[12 + 1];
	const struct x86_vendor *vendor;
} vendors[] = {
	{ "GenuineIntel", &x86_intel },
	{ "AuthenticAMD", &x86_amd },
	{ "HygonGenuine", &x86_amd },
};

static const struct x86_vendor *vendor;
static DEFINE_PER_CPU(struct source_cpu *, attached_cpu);
/* Not in the CPU's state, because the NMI can come after it is gone. */
static DEFINE_PER_CPU(u64, late_nmi_end_ns);

static int refuse(struct blip_refusal *refusal, enum blip_refusal_reason reason)
{
	refusal->reason = reason;
	switch (reason) {
	case BLIP_REFUSED_NO_PMU:
	case BLIP_REFUSED_UNKNOWN_PMU:
		return -ENODEV;
	case BLIP_REFUSED_PERF_OWNS:
	case BLIP_REFUSED_FIRMWARE_OWNS:
	case BLIP_REFUSED_KVM_OWNS:
		return -EBUSY;
	default:
		return -EOPNOTSUPP;
	}
}

static void expect_late_nmi(void)
{
	this_cpu_write(late_nmi_end_ns, ktime_get_mono_fast_ns() + LATE_NMI_NS);
}

static int handle_overflows(struct source_cpu *cpu, struct pt_regs *regs)
{
	struct x86_state *state = cpu->state;
	bool timed = cpu->wants_timing;
	int handled;

	if (unlikely(timed))
		blip_timing_begin(cpu);
	handled = x86_ibs_handle(&state->ibs, regs);
	handled += x86_counters_handle(&state->counters, cpu, regs);
	if (unlikely(timed))
		blip_timing_end(cpu, handled);
	/* The kernel excuses the NMI of a second overflow only if it follows at once. */
	if (handled > 1 || (handled && state->counters.layout.slow_nmi))
		expect_late_nmi();
	return handled;
}

/* Sees every NMI. The kernel can be set to panic on one that no handler claims. */
static int blip_pmu_nmi(unsigned int type, struct pt_regs *regs)
{
	struct source_cpu *cpu = this_cpu_read(attached_cpu);
	int handled = cpu ? handle_overflows(cpu, regs) : 0;

	return handled ?: ktime_get_mono_fast_ns() < this_cpu_read(late_nmi_end_ns);
}

static void wait_for_late_nmis(void)
{
	u64 end_ns = 0, now_ns = ktime_get_mono_fast_ns();
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(late_nmi_end_ns, cpu) > end_ns)
			end_ns = per_cpu(late_nmi_end_ns, cpu);
	}
	if (end_ns > now_ns)
		msleep((end_ns - now_ns) / NSEC_PER_MSEC + 1);
}

static const struct x86_vendor *find_vendor(void)
{
	struct x86_leaf leaf = x86_hw_cpuid(0, 0);
	u32 name[] = { leaf.ebx, leaf.edx, leaf.ecx };

	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++) {
		if (!memcmp(name, vendors[i].name, sizeof(name)))
			return vendors[i].vendor;
	}
	return NULL;
}

static void release_counters(unsigned int count)
{
	while (count--) {
		release_evntsel_nmi(vendor->legacy_select_msr + count);
		release_perfctr_nmi(vendor->legacy_count_msr + count);
	}
}

/*
 * perf reserves all counters or none, so this keeps it off the fixed counters and the global
 * registers too. With full-width writes it holds only the selectors. The reservation is a bitmap
 * for the whole machine, hence as many counters as any core can have.
 */
static bool reserve_counters(void)
{
	unsigned int i;

	for (i = 0; i < X86_MAX_GENERAL; i++) {
		if (!reserve_perfctr_nmi(vendor->legacy_count_msr + i))
			goto release_earlier;
		if (!reserve_evntsel_nmi(vendor->legacy_select_msr + i))
			goto release_counter;
	}
	return true;

release_counter:
	release_perfctr_nmi(vendor->legacy_count_msr + i);
release_earlier:
	release_counters(i);
	return false;
}

static int pmu_acquire(struct blip_refusal *refusal)
{
	struct x86_layout layout = {};
	enum blip_refusal_reason reason;
	int err;

	vendor = find_vendor();
	reason = vendor ? vendor->describe(&layout) : BLIP_REFUSED_UNKNOWN_PMU;
	if (reason)
		return refuse(refusal, reason);
	if (!reserve_counters())
		return refuse(refusal, BLIP_REFUSED_PERF_OWNS);
	err = x86_kvm_hold_off();
	if (err)
		goto release;
	err = register_nmi_handler(NMI_LOCAL, blip_pmu_nmi, 0, NMI_NAME);
	if (!err)
		return 0;
	x86_kvm_let_in();
release:
	release_counters(X86_MAX_GENERAL);
	return err == -EOPNOTSUPP ? refuse(refusal, BLIP_REFUSED_KVM_OWNS) : err;
}

static void pmu_release(void)
{
	wait_for_late_nmis();
	unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
	x86_kvm_let_in();
	release_counters(X86_MAX_GENERAL);
}

static int pmu_attach(struct source_cpu *cpu, struct blip_refusal *refusal)
{
	struct x86_state *state = cpu->state;
	enum blip_refusal_reason reason;

	*state = (struct x86_state){};
	reason = vendor->describe(&state->counters.layout) ?: x86_counters_attach(&state->counters);
	if (reason)
		return refuse(refusal, reason);
	x86_ibs_attach(&state->ibs);
	barrier();
	this_cpu_write(attached_cpu, cpu);
	return 0;
}

static void pmu_detach(struct source_cpu *cpu)
{
	struct x86_state *state = cpu->state;
	u64 end_ns = this_cpu_read(late_nmi_end_ns);

	/* From here on the handler cannot look at the registers to tell whose an NMI is. */
	expect_late_nmi();
	barrier();
	this_cpu_write(attached_cpu, NULL);
	barrier();
	x86_ibs_detach(&state->ibs);
	if (!x86_counters_detach(&state->counters))
		this_cpu_write(late_nmi_end_ns, end_ns);
}

static int pmu_init_slot(struct source_cpu *cpu, struct event_slot *slot,
			 struct blip_refusal *refusal)
{
	struct x86_state *state = cpu->state;
	const struct x86_layout *layout = &state->counters.layout;
	const struct blip_event *event = &slot->event;
	enum blip_refusal_reason reason;

	if (event->type != PERF_TYPE_RAW || event->config1 || event->config & ~layout->config_bits)
		return refuse(refusal, BLIP_REFUSED_EVENT);
	if (event->flags & BLIP_EVENT_PRECISE) {
		reason = x86_ibs_init_slot(&state->ibs, slot);
		return reason ? refuse(refusal, reason) : 0;
	}
	reason = vendor->init_slot(layout, slot);
	if (reason)
		return refuse(refusal, reason);
	x86_counters_init_slot(layout, slot);
	return slot->counters ? 0 : refuse(refusal, BLIP_REFUSED_NO_COUNTER);
}

static void pmu_start(struct source_cpu *cpu)
{
	struct x86_state *state = cpu->state;
	unsigned long counted = cpu->active;
	unsigned int i;

	for_each_set_bit(i, &cpu->active, BLIP_MAX_EVENTS) {
		if (cpu->slots[i]->counter == X86_IBS_COUNTER) {
			x86_ibs_start(&state->ibs, cpu->slots[i]);
			counted &= ~BIT(i);
		}
	}
	if (counted)
		x86_counters_start(&state->counters, cpu, counted);
}

static void pmu_stop(struct source_cpu *cpu)
{
	struct x86_state *state = cpu->state;

	if (state->counters.layout.slow_nmi)
		expect_late_nmi();
	barrier();
	x86_counters_stop(&state->counters, cpu);
	x86_ibs_stop(&state->ibs);
}

/* IBS runs on: it is idle during its own sample, and names the module's code in any other's. */
static void pmu_freeze(struct source_cpu *cpu, bool frozen)
{
	struct x86_state *state = cpu->state;

	x86_counters_freeze(&state->counters, cpu, frozen);
}

static bool pmu_event_for_check(const struct source_cpu *cpu, unsigned int step,
				struct blip_event *event)
{
	u64 wanted = 0;

	for (unsigned int i = 0; i < cpu->slot_count; i++)
		wanted |= cpu->slots[i]->event.counters;
	for (const struct x86_check *check = vendor->checks; check->counters; check++) {
		if (!(check->counters & wanted) || step--)
			continue;
		event->type = PERF_TYPE_RAW;
		event->config = check->config;
		event->counters = check->counters;
		event->flags |= check->flags;
		return true;
	}
	return false;
}

const struct blip_source blip_pmu_source = {
	.exclusive = true,
	.state_size = sizeof(struct x86_state),
	.acquire = pmu_acquire,
	.release = pmu_release,
	.unload = x86_kvm_unload,
	.attach = pmu_attach,
	.detach = pmu_detach,
	.init_slot = pmu_init_slot,
	.start = pmu_start,
	.stop = pmu_stop,
	.freeze = pmu_freeze,
	.event_for_check = pmu_event_for_check,
};
