// SPDX-License-Identifier: GPL-2.0-only
/* Gives the guest's accesses to the model, counts them, and makes them take their time. */
#include "qemu/osdep.h"

#include "cpu.h"
#include "exec/exec-all.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"
#include "tcg/helper-tcg.h"

#include "core.h"
#include "hooks.h"

#define MISC_HAS_PERFMON (1ULL << 7)
#define MISC_NO_BRANCH_TRACE (1ULL << 11)
#define COLD_ACCESS_NS 10000

/* The clock runs on and the counters stand still, as while a hypervisor is at work. */
static void spend(CPUState *cpu, int64_t ns)
{
	uint16_t *near = &cpu_neg(cpu)->icount_decr.u16.low;
	int64_t from_extra = MIN(ns, cpu->icount_extra), from_near = MIN(ns - from_extra, *near);

	if (!icount_enabled()) {
		for (int64_t end = get_clock() + ns; get_clock() < end;)
			continue;
		return;
	}
	/* Taken from what the CPU may run until the next timer, so that this stays on time. */
	cpu->icount_extra -= from_extra;
	*near -= from_near;
	cpu->icount_budget += ns - from_extra - from_near;
}

static void count_access(CPUState *cpu)
{
	the_pmu->accesses++;
	if (the_pmu->access_ns)
		spend(cpu, the_pmu->access_ns);
	if (the_pmu->cold_nmis && the_pmu->nmis <= the_pmu->cold_nmis &&
	    X86_CPU(cpu)->env.hflags2 & HF2_NMI_MASK)
		spend(cpu, COLD_ACCESS_NS);
}

static void finish_access(CPUState *cpu, bool is_done, uintptr_t return_address)
{
	count_access(cpu);
	pmu_send_nmis(cpu);
	if (!is_done)
		raise_exception_err_ra(cpu->env_ptr, EXCP0D_GPF, 0, return_address);
}

static void finish_read(CPUState *cpu, bool is_done, uint64_t value, uintptr_t return_address)
{
	CPUX86State *env = cpu->env_ptr;

	finish_access(cpu, is_done, return_address);
	env->regs[R_EAX] = (uint32_t)value;
	env->regs[R_EDX] = value >> 32;
}

static uint32_t operand(CPUState *cpu, int number)
{
	return X86_CPU(cpu)->env.regs[number];
}

void pmu_cpuid(CPUState *cpu, uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx)
{
	struct model_leaf leaf =
		model_cpuid(&pmu_core_of(cpu)->model, operand(cpu, R_EAX), operand(cpu, R_ECX));

	*eax |= leaf.eax;
	*ebx |= leaf.ebx;
	*ecx |= leaf.ecx;
	*edx |= leaf.edx;
}

void pmu_init(CPUState *cpu)
{
	model_init(&pmu_core_of(cpu)->model);
}

void pmu_rdpmc(CPUState *cpu, uintptr_t return_address)
{
	uint64_t value = 0;
	bool is_done;

	pmu_settle(cpu);
	is_done = model_rdpmc(&pmu_core_of(cpu)->model, operand(cpu, R_ECX), &value);
	finish_read(cpu, is_done, value, return_address);
}

bool pmu_rdmsr(CPUState *cpu, uintptr_t return_address)
{
	struct model_cpu *model = &pmu_core_of(cpu)->model;
	uint64_t value;
	bool is_done;

	if (operand(cpu, R_ECX) == MSR_IA32_MISC_ENABLE)
		X86_CPU(cpu)->env.msr_ia32_misc_enable |= MISC_HAS_PERFMON | MISC_NO_BRANCH_TRACE;
	if (!model_owns_msr(model, operand(cpu, R_ECX)))
		return false;
	pmu_settle(cpu);
	is_done = model_read_msr(model, operand(cpu, R_ECX), &value);
	finish_read(cpu, is_done, value, return_address);
	return true;
}

bool pmu_wrmsr(CPUState *cpu, uintptr_t return_address)
{
	struct model_cpu *model = &pmu_core_of(cpu)->model;
	uint64_t value = (uint64_t)operand(cpu, R_EDX) << 32 | operand(cpu, R_EAX);

	if (!model_owns_msr(model, operand(cpu, R_ECX)))
		return false;
	pmu_settle(cpu);
	finish_access(cpu, model_write_msr(model, operand(cpu, R_ECX), value), return_address);
	return true;
}

/* These two run inside a block. They need not settle, as the APIC has no say in what is counted. */
bool pmu_read_apic(CPUState *cpu, uint32_t offset, uint32_t *value)
{
	if (!model_read_apic(&pmu_core_of(cpu)->model, offset, value))
		return false;
	count_access(cpu);
	return true;
}

bool pmu_write_apic(CPUState *cpu, uint32_t offset, uint32_t value)
{
	if (!model_write_apic(&pmu_core_of(cpu)->model, offset, value))
		return false;
	count_access(cpu);
	return true;
}
