// SPDX-License-Identifier: GPL-2.0-only
/* What the vendors have in common: CPUID, counting, overflow and the local APIC. */
#include <linux/string.h>

#include "model.h"

#define APIC_PERFORMANCE_ENTRY 0x340
#define LVT_WRITABLE 0x107ffU
#define LVT_DELIVERY_MODE 0x700U

void model_fault(struct model_cpu *cpu, u32 reg, const char *text)
{
	if (cpu->fault)
		return;
	cpu->fault = text;
	cpu->fault_register = reg;
}

void model_check_reserved(struct model_cpu *cpu, u32 reg, u64 value, u64 defined)
{
	if (value & ~defined)
		model_fault(cpu, reg, "reserved bit");
}

void model_reset(struct model_cpu *cpu, const struct model_profile *profile, unsigned int number,
		 enum model_defect defect)
{
	struct model_registers *registers = &cpu->registers;
	unsigned int counter;

	memset(cpu, 0, sizeof(*cpu));
	cpu->core = number % 2 && profile->odd_cpus ? profile->odd_cpus : profile->even_cpus;
	cpu->defect = defect;
	/* Leftovers of earlier use, all different, so that a mix-up shows. */
	model_for_each_counter(counter, cpu)
	{
		registers->count[counter] = 0x1234500 + counter;
		if (counter < MODEL_FIXED)
			registers->select[counter] =
				MODEL_INT | MODEL_USR | (counter + 1) << 8 | 0xc4;
	}
	if (cpu->core->vendor == &model_intel)
		registers->global_control = cpu->core->counters;
	if (cpu->core->ibs)
		registers->ibs_op_control = 0x1234;
	registers->lvtpc = MODEL_LVT_MASKED;
	if (defect == MODEL_FIRMWARE_COUNTER)
		registers->select[1] = MODEL_EN | 0xc0;
	cpu->at_reset = *registers;
}

bool model_is_restored(const struct model_cpu *cpu)
{
	return !memcmp(&cpu->registers, &cpu->at_reset, sizeof(cpu->registers));
}

static struct x86_leaf find_leaf(const struct model_core *core, u32 leaf, u32 subleaf)
{
	for (size_t i = 0; i < ARRAY_SIZE(core->leaves); i++) {
		if (core->leaves[i].leaf == leaf && core->leaves[i].subleaf == subleaf)
			return core->leaves[i].value;
	}
	return (struct x86_leaf){};
}

struct x86_leaf model_cpuid(const struct model_cpu *cpu, u32 leaf, u32 subleaf)
{
	const struct model_core *core = cpu->core;
	struct x86_leaf value = find_leaf(core, leaf, subleaf);

	if (!leaf) {
		memcpy(&value.ebx, core->vendor_name, 4);
		memcpy(&value.edx, core->vendor_name + 4, 4);
		memcpy(&value.ecx, core->vendor_name + 8, 4);
	}
	/* Past the last leaf nothing is defined, and Intel does not answer with zeros. */
	if (leaf != 0x80000000 && leaf > find_leaf(core, leaf & 0x80000000, 0).eax)
		return (struct x86_leaf){ ~0U, ~0U, ~0U, ~0U };
	return value;
}

static bool missing(struct model_cpu *cpu, u32 msr, bool may_fault)
{
	if (!may_fault || cpu->defect != MODEL_FAULTS)
		model_fault(cpu, msr, "missing register");
	return false;
}

bool model_read_msr(struct model_cpu *cpu, u32 msr, u64 *value, bool may_fault)
{
	*value = 0;
	if (cpu->defect == MODEL_READS_ZERO)
		return true;
	if (cpu->defect == MODEL_FAULTS || !cpu->core->vendor->read(cpu, msr, value))
		return missing(cpu, msr, may_fault);
	return true;
}

bool model_write_msr(struct model_cpu *cpu, u32 msr, u64 value, bool may_fault)
{
	cpu->writes++;
	if (cpu->defect == MODEL_READS_ZERO)
		return true;
	if (cpu->defect == MODEL_FIRMWARE_COUNTER)
		model_fault(cpu, msr, "the firmware is using the counters");
	if (cpu->defect == MODEL_FAULTS || !cpu->core->vendor->write(cpu, msr, value))
		return missing(cpu, msr, may_fault);
	return true;
}

u64 model_rdpmc(struct model_cpu *cpu, u32 index)
{
	u64 counter = index & 1U << 30 ? MODEL_FIXED + (index ^ 1U << 30) : index;

	if (model_has_counter(cpu, counter) && (counter < MODEL_FIXED || index & 1U << 30))
		return cpu->registers.count[counter];
	model_fault(cpu, index, "missing register");
	return 0;
}

u32 model_read_apic(struct model_cpu *cpu, u32 offset)
{
	u32 value = 0;

	if (offset == APIC_PERFORMANCE_ENTRY)
		return cpu->registers.lvtpc;
	if (!model_ibs_read_apic(cpu, offset, &value))
		model_fault(cpu, offset, "missing register");
	return value;
}

static void note_unmask(struct model_cpu *cpu)
{
	if (cpu->status_at_nmi) {
		cpu->unmasks_before_acknowledge++;
		if (cpu->core->unmask_rule != MODEL_UNMASK_ANY_TIME)
			model_fault(cpu, APIC_PERFORMANCE_ENTRY,
				    "wrong order: unmasked before the acknowledgement");
	} else if (cpu->registers.global_control) {
		cpu->unmasks_after_restart++;
	} else {
		cpu->unmasks_before_restart++;
	}
}

void model_write_apic(struct model_cpu *cpu, u32 offset, u32 value)
{
	cpu->writes++;
	if (offset != APIC_PERFORMANCE_ENTRY) {
		model_fault(cpu, offset, "not the driver's register");
		return;
	}
	model_check_reserved(cpu, offset, value, LVT_WRITABLE);
	if (cpu->in_nmi && !(value & MODEL_LVT_MASKED))
		note_unmask(cpu);
	cpu->registers.lvtpc = value;
}

void model_write_select(struct model_cpu *cpu, u32 msr, unsigned int counter, u64 value)
{
	u64 *select = &cpu->registers.select[counter];

	if (*select & value & MODEL_EN && *select != value)
		model_fault(cpu, msr, "wrong order: event changed on an enabled counter");
	*select = value;
}

void model_acknowledge(struct model_cpu *cpu, u64 bits)
{
	cpu->status &= ~bits;
	cpu->status_at_nmi &= ~bits;
}

bool model_is_counting(const struct model_cpu *cpu, unsigned int counter)
{
	return cpu->core->vendor->setting(cpu, counter).select & MODEL_EN &&
	       (!cpu->core->global_registers || cpu->registers.global_control & BIT_ULL(counter));
}

static u32 rate_at(const struct model_cpu *cpu, unsigned int counter, u64 ip)
{
	struct model_setting setting = cpu->core->vendor->setting(cpu, counter);

	if (cpu->defect == MODEL_NOT_COUNTING || !model_is_counting(cpu, counter))
		return 0;
	return setting.select & ((s64)ip < 0 ? MODEL_OS : MODEL_USR) ? setting.rate : 0;
}

u64 model_events_in(const struct model_cpu *cpu, u64 cycles, u32 rate)
{
	return (cpu->cycle + cycles) * rate / 16 - cpu->cycle * rate / 16;
}

u64 model_cycles_for(const struct model_cpu *cpu, u64 events, u32 rate)
{
	return ((cpu->cycle * rate / 16 + events) * 16 + rate - 1) / rate - cpu->cycle;
}

static void overflow(struct model_cpu *cpu, unsigned int counter)
{
	u64 *entry = &cpu->registers.lvtpc;

	if (cpu->core->global_registers)
		cpu->status |= BIT_ULL(counter);
	if (!(cpu->core->vendor->setting(cpu, counter).select & MODEL_INT) ||
	    *entry & MODEL_LVT_MASKED || cpu->defect == MODEL_NO_INTERRUPT)
		return;
	if ((*entry & LVT_DELIVERY_MODE) != MODEL_LVT_NMI)
		model_fault(cpu, APIC_PERFORMANCE_ENTRY, "the interrupt is not an NMI");
	if (cpu->core->masks_on_interrupt)
		*entry |= MODEL_LVT_MASKED;
	cpu->raised++;
}

static void count(struct model_cpu *cpu, unsigned int counter, u64 events)
{
	u64 *value = &cpu->registers.count[counter];

	if (cpu->fresh & BIT_ULL(counter) && cpu->core->vendor->check_load)
		cpu->core->vendor->check_load(cpu, counter);
	cpu->fresh &= ~BIT_ULL(counter);
	cpu->counted[counter] += events;
	*value += events;
	if (*value > MODEL_COUNT_MASK) {
		*value &= MODEL_COUNT_MASK;
		overflow(cpu, counter);
	}
}

u64 model_run(struct model_cpu *cpu, u64 cycles, u64 ip)
{
	u32 rates[MODEL_COUNTERS];
	unsigned int counter;

	cycles = model_ibs_limit(cpu, cycles);
	model_for_each_counter(counter, cpu)
	{
		u64 left = MODEL_COUNT_MASK + 1 - cpu->registers.count[counter];

		rates[counter] = rate_at(cpu, counter, ip);
		if (model_events_in(cpu, cycles, rates[counter]) >= left)
			cycles = model_cycles_for(cpu, left, rates[counter]);
	}
	model_for_each_counter(counter, cpu)
	{
		if (rates[counter])
			count(cpu, counter, model_events_in(cpu, cycles, rates[counter]));
	}
	model_ibs_run(cpu, cycles, ip);
	cpu->cycle += cycles;
	return cycles;
}

void model_enter_nmi(struct model_cpu *cpu)
{
	cpu->in_nmi = true;
	cpu->status_at_nmi = cpu->status & cpu->core->counters;
}

void model_leave_nmi(struct model_cpu *cpu)
{
	if (cpu->status_at_nmi)
		model_fault(cpu, 0, "overflow not acknowledged");
	cpu->in_nmi = false;
	cpu->status_at_nmi = 0;
}

bool model_is_active(const struct model_cpu *cpu)
{
	unsigned int counter;

	model_for_each_counter(counter, cpu)
	{
		if (model_is_counting(cpu, counter))
			return true;
	}
	return model_ibs_is_enabled(cpu);
}

bool model_needs_service(const struct model_cpu *cpu)
{
	unsigned int counter;

	model_for_each_counter(counter, cpu)
	{
		if (!(cpu->core->vendor->setting(cpu, counter).select & MODEL_EN))
			continue;
		if (!model_is_counting(cpu, counter) || cpu->registers.lvtpc & MODEL_LVT_MASKED ||
		    !(cpu->registers.count[counter] >> 47))
			return true;
	}
	return model_ibs_is_waiting(cpu);
}
