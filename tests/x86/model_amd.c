// SPDX-License-Identifier: GPL-2.0-only
#include "model.h"

#define PERF_CNTR_GLOBAL_STATUS 0xc0000300
#define PERF_CNTR_GLOBAL_CTL 0xc0000301
#define PERF_CNTR_GLOBAL_STATUS_CLR 0xc0000302
#define PERF_LEGACY_CTL0 0xc0010000
#define PERF_LEGACY_CTR0 0xc0010004
#define PERF_CTL0 0xc0010200
#define PERF_CTR0 0xc0010201

#define CTL_DEFINED (0xffd7ffffULL | GENMASK_ULL(35, 32) | GENMASK_ULL(41, 40))

/* The legacy registers remain, as other names for the first four counters. */
static int counter_at(const struct model_cpu *cpu, u32 msr, u32 first_legacy, u32 first)
{
	if (msr - first_legacy < 4)
		return msr - first_legacy;
	if (cpu->core->core_extension && msr - first < 12 && (msr - first) % 2 == 0)
		return (msr - first) / 2;
	return -1;
}

static bool amd_read(struct model_cpu *cpu, u32 msr, u64 *value)
{
	int selected = counter_at(cpu, msr, PERF_LEGACY_CTL0, PERF_CTL0);
	int counter = counter_at(cpu, msr, PERF_LEGACY_CTR0, PERF_CTR0);

	if (selected >= 0)
		*value = cpu->registers.select[selected];
	else if (counter >= 0)
		*value = cpu->registers.count[counter];
	else if (msr == PERF_CNTR_GLOBAL_STATUS && cpu->core->global_registers)
		*value = cpu->status;
	else if (msr == PERF_CNTR_GLOBAL_CTL && cpu->core->global_registers)
		*value = cpu->registers.global_control;
	else
		return model_ibs_read(cpu, msr, value);
	return true;
}

static u32 event_of(u64 select)
{
	return (select >> 32 & 0xf) << 8 | (select & 0xff);
}

static void write_select(struct model_cpu *cpu, u32 msr, unsigned int counter, u64 value)
{
	u32 event = event_of(value);

	model_check_reserved(cpu, msr, value, CTL_DEFINED);
	if (value & MODEL_EN && cpu->core->zen && (event == 0x003 || event == 0xfff))
		model_fault(cpu, msr, "half of a merged pair");
	if (value & MODEL_EN && !cpu->core->zen && (event & 0xff) >= 0xe0)
		model_fault(cpu, msr, "a northbridge event, which the cores share");
	model_write_select(cpu, msr, counter, value);
}

static bool write_global(struct model_cpu *cpu, u32 msr, u64 value)
{
	if (!cpu->core->global_registers)
		return false;
	model_check_reserved(cpu, msr, value, cpu->core->counters);
	if (msr == PERF_CNTR_GLOBAL_CTL)
		cpu->registers.global_control = value;
	else
		model_acknowledge(cpu, value);
	return true;
}

static bool amd_write(struct model_cpu *cpu, u32 msr, u64 value)
{
	int selected = counter_at(cpu, msr, PERF_LEGACY_CTL0, PERF_CTL0);
	int counter = counter_at(cpu, msr, PERF_LEGACY_CTR0, PERF_CTR0);

	if (selected >= 0) {
		write_select(cpu, msr, selected, value);
		return true;
	}
	if (counter >= 0) {
		model_check_reserved(cpu, msr, value, MODEL_COUNT_MASK);
		cpu->registers.count[counter] = value & MODEL_COUNT_MASK;
		return true;
	}
	if (msr == PERF_CNTR_GLOBAL_CTL || msr == PERF_CNTR_GLOBAL_STATUS_CLR)
		return write_global(cpu, msr, value);
	return model_ibs_write(cpu, msr, value);
}

static struct model_setting amd_setting(const struct model_cpu *cpu, unsigned int counter)
{
	struct model_setting setting = { cpu->registers.select[counter], MODEL_RATE_OTHER };

	if (event_of(setting.select) == 0x076)
		setting.rate = MODEL_RATE_CYCLES;
	else if (event_of(setting.select) == 0x0c0)
		setting.rate = MODEL_RATE_INSTRUCTIONS;
	return setting;
}

const struct model_vendor model_amd = {
	.read = amd_read,
	.write = amd_write,
	.setting = amd_setting,
};
