// SPDX-License-Identifier: GPL-2.0-only
/* Resets the model, and answers CPUID, RDMSR, WRMSR, RDPMC and the local APIC for either vendor. */
#include <string.h>

#include "model.h"

#define APIC_PERFORMANCE_ENTRY 0x340
#define APIC_EXTENDED_FEATURES 0x400
#define APIC_EXTENDED_ENTRIES 0x500
#define FOUR_EXTENDED_ENTRIES 0x40000U
#define LVT_WRITABLE 0x107ffU

#define RDPMC_FIXED (1U << 30)
#define RDPMC_METRICS (1U << 29)
#define IA32_PERF_METRICS 0x329

bool model_break_rule(struct model_cpu *cpu, uint32_t reg, const char *rule)
{
	if (!cpu->broken_rule) {
		cpu->broken_rule = rule;
		cpu->broken_register = reg;
	}
	return false;
}

bool model_store(struct model_cpu *cpu, uint32_t msr, uint64_t *to, uint64_t value,
		 uint64_t defined)
{
	if (value & ~defined)
		return model_break_rule(cpu, msr, "reserved bit");
	*to = value;
	return true;
}

void model_init(struct model_cpu *cpu)
{
	struct model_registers *registers = &cpu->registers;

	registers->lvtpc = MODEL_LVT_MASKED;
	for (size_t i = 0; i < MODEL_LENGTH(registers->extended_lvt); i++)
		registers->extended_lvt[i] = MODEL_LVT_MASKED;
}

void model_reset(struct model_cpu *cpu, const struct model_processor *processor,
		 unsigned int number)
{
	memset(cpu, 0, sizeof(*cpu));
	cpu->core = number % 2 && processor->odd_cpus ? processor->odd_cpus : processor->even_cpus;
	if (cpu->core->vendor == &model_intel)
		cpu->registers.global_control = (uint32_t)cpu->core->counters;
	model_init(cpu);
}

void model_plant(struct model_cpu *cpu, const struct model_faults *faults)
{
	cpu->faults = *faults;
	if (faults->defect == MODEL_FIRMWARE_COUNTER)
		cpu->registers.select[1] = MODEL_EN | 0xc0;
}

static struct model_leaf find_leaf(const struct model_core *core, uint32_t leaf, uint32_t subleaf)
{
	for (size_t i = 0; i < MODEL_LENGTH(core->leaves); i++) {
		if (core->leaves[i].leaf == leaf && core->leaves[i].subleaf == subleaf)
			return core->leaves[i];
	}
	return (struct model_leaf){};
}

struct model_leaf model_cpuid(const struct model_cpu *cpu, uint32_t leaf, uint32_t subleaf)
{
	const struct model_core *core = cpu->core;
	bool has_subleaves = leaf == 7 || leaf == 0x23;
	struct model_leaf value = find_leaf(core, leaf, has_subleaves ? subleaf : 0);

	if (!leaf) {
		memcpy(&value.ebx, core->vendor_name, 4);
		memcpy(&value.edx, core->vendor_name + 4, 4);
		memcpy(&value.ecx, core->vendor_name + 8, 4);
	}
	return value;
}

bool model_owns_msr(const struct model_cpu *cpu, uint32_t msr)
{
	const struct model_vendor *vendor = cpu->core->vendor;

	for (size_t i = 0; i < MODEL_LENGTH(vendor->msr_ranges) && vendor->msr_ranges[i][0]; i++) {
		if (msr >= vendor->msr_ranges[i][0] && msr <= vendor->msr_ranges[i][1])
			return true;
	}
	return false;
}

bool model_read_msr(struct model_cpu *cpu, uint32_t msr, uint64_t *value)
{
	*value = 0;
	if (cpu->faults.defect == MODEL_READS_ZERO || cpu->faults.defect == MODEL_FAULTS)
		return cpu->faults.defect == MODEL_READS_ZERO;
	return cpu->core->vendor->read(cpu, msr, value) ||
	       model_break_rule(cpu, msr, "missing register");
}

bool model_write_msr(struct model_cpu *cpu, uint32_t msr, uint64_t value)
{
	cpu->writes++;
	if (cpu->faults.defect == MODEL_READS_ZERO || cpu->faults.defect == MODEL_FAULTS)
		return cpu->faults.defect == MODEL_READS_ZERO;
	if (cpu->faults.defect == MODEL_FIRMWARE_COUNTER)
		model_break_rule(cpu, msr, "the firmware is using the counters");
	return cpu->core->vendor->write(cpu, msr, value);
}

bool model_rdpmc(struct model_cpu *cpu, uint32_t index, uint64_t *value)
{
	uint64_t counter = index & RDPMC_FIXED ? MODEL_FIXED + (index ^ RDPMC_FIXED) : index;

	if (index == RDPMC_METRICS)
		return model_read_msr(cpu, IA32_PERF_METRICS, value);
	if (!model_has_counter(cpu, counter) || (counter >= MODEL_FIXED && !(index & RDPMC_FIXED)))
		return model_break_rule(cpu, index, "missing register");
	*value = cpu->registers.count[counter];
	return true;
}

static uint64_t *apic_entry(struct model_cpu *cpu, uint32_t offset)
{
	uint32_t index = (offset - APIC_EXTENDED_ENTRIES) / 0x10;

	if (offset == APIC_PERFORMANCE_ENTRY)
		return &cpu->registers.lvtpc;
	if (cpu->core->ibs && index < MODEL_LENGTH(cpu->registers.extended_lvt))
		return &cpu->registers.extended_lvt[index];
	return NULL;
}

bool model_read_apic(struct model_cpu *cpu, uint32_t offset, uint32_t *value)
{
	const uint64_t *entry = apic_entry(cpu, offset);

	*value = entry ? *entry : FOUR_EXTENDED_ENTRIES;
	return entry || (cpu->core->ibs && offset == APIC_EXTENDED_FEATURES);
}

static void note_unmask(struct model_cpu *cpu)
{
	if (cpu->status_at_nmi) {
		cpu->unmasks_before_acknowledge++;
		if (cpu->core->unmask_rule != MODEL_UNMASK_ANY_TIME)
			model_break_rule(cpu, APIC_PERFORMANCE_ENTRY,
					 "wrong order: unmasked before the acknowledgement");
	} else if (cpu->registers.global_control) {
		cpu->unmasks_after_restart++;
	} else {
		cpu->unmasks_before_restart++;
	}
}

bool model_write_apic(struct model_cpu *cpu, uint32_t offset, uint32_t value)
{
	uint64_t *entry = apic_entry(cpu, offset);

	if (!entry)
		return false;
	cpu->writes++;
	if (offset == APIC_PERFORMANCE_ENTRY && cpu->in_nmi && !(value & MODEL_LVT_MASKED))
		note_unmask(cpu);
	model_store(cpu, offset, entry, value, LVT_WRITABLE);
	return true;
}

bool model_write_select(struct model_cpu *cpu, uint32_t msr, unsigned int counter, uint64_t value,
			uint64_t defined)
{
	uint64_t *select = &cpu->registers.select[counter];

	if (*select & value & MODEL_EN && *select != value)
		model_break_rule(cpu, msr, "wrong order: event changed on an enabled counter");
	return model_store(cpu, msr, select, value, defined);
}

void model_acknowledge(struct model_cpu *cpu, uint64_t bits)
{
	cpu->status &= ~bits;
	cpu->status_at_nmi &= ~bits;
}

void model_enter_nmi(struct model_cpu *cpu)
{
	cpu->in_nmi = true;
	cpu->status_at_nmi = cpu->status & cpu->core->counters & ~cpu->registers.pebs_enable;
}

void model_leave_nmi(struct model_cpu *cpu)
{
	if (cpu->status_at_nmi)
		model_break_rule(cpu, 0, "overflow not acknowledged");
	cpu->in_nmi = false;
	cpu->status_at_nmi = 0;
}
