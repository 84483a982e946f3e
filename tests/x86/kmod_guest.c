// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes the place of x86_hw.c in a module for QEMU guests with two CPUs, which have no PMU but
 * real NMIs:
 *
 *	insmod blip.ko [defect=N] model=PROFILE
 *
 * Each CPU's timer sends NMIs to the other, since one that a CPU sent to itself would always land
 * in the timer's interrupt. A handler ahead of the driver's lets the model catch up, a cycle for a
 * nanosecond, as far as its next overflow. If that raises an interrupt, it leaves the NMI for the
 * driver to claim. A fault in a model is a kernel warning.
 */
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <linux/sysfs.h>
#include <linux/ktime.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "compat.h"
#include "model.h"

#define CPUS 2
#define MEAN_TICK_NS (300 * NSEC_PER_USEC)
/* Enough for the core's check to see a counter count, too little to distort a profile. */
#define MAX_ACCESS_NS (50 * NSEC_PER_USEC)
#define AMD_SELECT0_MSR 0xc0010000

/* No NMI is sent during an access, which would let the driver see a model half changed. */
enum use {
	FREE,
	IN_ACCESS,
	NMI_SENT
};

static struct cpu_model {
	struct model_cpu model;
	struct hrtimer timer;
	atomic_t use;
	bool active;
	bool warned;
	u64 now_ns;
} cpus[CPUS];

static const struct model_profile *profile;
static bool watchdog;

static int defect;
module_param(defect, int, 0444);

static struct cpu_model *here(void)
{
	return &cpus[raw_smp_processor_id()];
}

static void catch_up(struct cpu_model *cpu, u64 limit_ns, u64 ip)
{
	u64 now_ns = ktime_get_mono_fast_ns();

	if (!cpu->model.raised)
		model_run(&cpu->model, clamp_t(s64, now_ns - cpu->now_ns, 0, limit_ns), ip);
	cpu->now_ns = now_ns;
}

static void send_nmi(struct cpu_model *cpu)
{
	apic->send_IPI_mask(cpumask_of(cpu - cpus), NMI_VECTOR);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct cpu_model *other = &cpus[!(container_of(timer, struct cpu_model, timer) - cpus)];

	/* The driver sees every NMI, and would find the overflow whose interrupt is missing. */
	if (READ_ONCE(other->active) && defect != MODEL_NO_INTERRUPT &&
	    atomic_cmpxchg(&other->use, FREE, NMI_SENT) == FREE)
		send_nmi(other);
	/* At random, or it would lock on to the other CPU's timer. */
	hrtimer_forward_now(timer, MEAN_TICK_NS / 2 + get_random_u32() % MEAN_TICK_NS);
	return HRTIMER_RESTART;
}

static int before_driver(unsigned int type, struct pt_regs *regs)
{
	struct cpu_model *cpu = here();
	bool raised;

	if (atomic_read(&cpu->use) != NMI_SENT)
		return NMI_DONE;
	/* What KVM does around a guest's code. */
	if (!strcmp(current->comm, "vcpu"))
		current->flags |= PF_VCPU;
	catch_up(cpu, NSEC_PER_SEC, regs->ip);
	raised = cpu->model.raised;
	cpu->model.raised = 0;
	/* The driver's handler is still to run, but an NMI that is sent now waits for it. */
	atomic_set_release(&cpu->use, FREE);
	return raised ? NMI_DONE : NMI_HANDLED;
}

static struct model_cpu *begin_access(void)
{
	struct cpu_model *cpu;

	preempt_disable();
	cpu = here();
	if (in_nmi()) {
		cpu->now_ns = ktime_get_mono_fast_ns();
		return &cpu->model;
	}
	while (atomic_cmpxchg(&cpu->use, FREE, IN_ACCESS) != FREE)
		cpu_relax();
	catch_up(cpu, MAX_ACCESS_NS, _THIS_IP_);
	return &cpu->model;
}

static u64 end_access(u64 result)
{
	struct cpu_model *cpu = here();

	WRITE_ONCE(cpu->active, model_is_active(&cpu->model));
	if (!in_nmi()) {
		bool raised = cpu->model.raised;

		WARN(cpu->model.fault && !cpu->warned, "register %#x: %s\n",
		     cpu->model.fault_register, cpu->model.fault);
		cpu->warned = cpu->model.fault;
		atomic_set_release(&cpu->use, raised ? NMI_SENT : FREE);
		if (raised)
			send_nmi(cpu);
	}
	preempt_enable();
	return result;
}

struct x86_leaf x86_hw_cpuid(u32 leaf, u32 subleaf)
{
	/* Loaded without a model, it is a processor of no known vendor. */
	return profile ? model_cpuid(&here()->model, leaf, subleaf) : (struct x86_leaf){};
}

bool x86_hw_try_read_msr(u32 msr, u64 *value)
{
	return end_access(model_read_msr(begin_access(), msr, value, true));
}

bool x86_hw_try_write_msr(u32 msr, u64 value)
{
	return end_access(model_write_msr(begin_access(), msr, value, true));
}

u64 x86_hw_read_msr(u32 msr)
{
	u64 value;

	model_read_msr(begin_access(), msr, &value, false);
	return end_access(value);
}

void x86_hw_write_msr(u32 msr, u64 value)
{
	end_access(model_write_msr(begin_access(), msr, value, false));
}

u64 x86_hw_rdpmc(u32 index)
{
	return end_access(model_rdpmc(begin_access(), index));
}

u32 x86_hw_read_apic(u32 offset)
{
	return end_access(model_read_apic(begin_access(), offset));
}

void x86_hw_write_apic(u32 offset, u32 value)
{
	model_write_apic(begin_access(), offset, value);
	end_access(0);
}

static void start_timer(void *timer)
{
	hrtimer_start(timer, MEAN_TICK_NS, HRTIMER_MODE_REL_PINNED_HARD);
}

/* The module has its init and exit functions already, so this parameter stands in for them. */
static int start_models(const char *name, const struct kernel_param *parameter)
{
	profile = model_find_profile(name);
	if (!profile || num_possible_cpus() != CPUS)
		return -EINVAL;
	for (unsigned int i = 0; i < CPUS; i++) {
		model_reset(&cpus[i].model, profile, i, defect);
		hrtimer_setup(&cpus[i].timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	}
	/* An offline CPU's timer runs elsewhere, as it would had the CPU left later. */
	for (unsigned int i = 0; i < CPUS; i++) {
		if (smp_call_function_single(i, start_timer, &cpus[i].timer, true))
			start_timer(&cpus[i].timer);
	}
	return register_nmi_handler(NMI_LOCAL, before_driver, NMI_FLAG_FIRST, "blip-model");
}

static void stop_models(void *unused)
{
	if (!cpus[0].model.core)
		return;
	for (unsigned int i = 0; i < CPUS; i++)
		hrtimer_cancel(&cpus[i].timer);
	for (unsigned int i = 0; i < CPUS; i++) {
		/* The last NMI may still be on its way. */
		while (cpu_online(i) && atomic_read(&cpus[i].use) == NMI_SENT)
			cpu_relax();
		WARN(!model_is_restored(&cpus[i].model), "a register was not restored\n");
	}
	unregister_nmi_handler(NMI_LOCAL, "blip-model");
}

static const struct kernel_param_ops model_ops = { .set = start_models, .free = stop_models };
module_param_cb(model, &model_ops, NULL, 0);

/*
 * QEMU has no NMI watchdog either. Mounted over its sysctl, this parameter holds the reservation
 * as the watchdog does. Like the kernel, it does not try again if the counters are taken.
 */
static int set_watchdog(const char *value, const struct kernel_param *parameter)
{
	bool wanted;

	if (kstrtobool(value, &wanted))
		return -EINVAL;
	if (wanted && !watchdog) {
		watchdog = reserve_evntsel_nmi(AMD_SELECT0_MSR);
	} else if (!wanted && watchdog) {
		release_evntsel_nmi(AMD_SELECT0_MSR);
		watchdog = false;
	}
	return 0;
}

static int get_watchdog(char *buffer, const struct kernel_param *parameter)
{
	return sysfs_emit(buffer, "%d\n", watchdog);
}

static const struct kernel_param_ops watchdog_ops = { .set = set_watchdog, .get = get_watchdog };
module_param_cb(watchdog, &watchdog_ops, NULL, 0644);
