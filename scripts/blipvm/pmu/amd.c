// SPDX-License-Identifier: GPL-2.0-only
/* Models the MSRs of AMD's core counters, and the rate of each event. */
#include "model.h"

#define PERF_CNTR_GLOBAL_STATUS 0xc0000300
#define PERF_CNTR_GLOBAL_CTL 0xc0000301
#define PERF_CNTR_GLOBAL_STATUS_CLR 0xc0000302
#define PERF_LEGACY_CTL0 0xc0010000
#define PERF_LEGACY_CTR0 0xc0010004
#define PERF_CTL0 0xc0010200
#define PERF_CTR0 0xc0010201
#define IBS_FIRST 0xc0011030
#define IBS_LAST 0xc001103f

#define CTL_DEFINED (0xffd7ffffULL | MODEL_BITS(35, 32) | MODEL_GUEST_ONLY | MODEL_HOST_ONLY)

/* The legacy registers remain, as other names for the first four counters. */
static int counter_at(const struct model_cpu *cpu, uint32_t msr, uint32_t first_legacy,
		      uint32_t first)
{
	if (msr - first_legacy < 4)
		return msr - first_legacy;
	if (cpu->core->core_extension && msr - first < 12 && (msr - first) % 2 == 0)
		return (msr - first) / 2;
	return -1;
}

static bool amd_read(struct model_cpu *cpu, uint32_t msr, uint64_t *value)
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

static uint32_t event_of(uint64_t select)
{
	return (select >> 32 & 0xf) << 8 | (select & 0xff);
}

static bool write_select(struct model_cpu *cpu, uint32_t msr, unsigned int counter, uint64_t value)
{
	uint32_t event = event_of(value);

	if (value & MODEL_EN && cpu->core->zen && event == 0x003 &&
	    (counter % 2 || event_of(cpu->registers.select[counter + 1]) != 0xfff))
		model_break_rule(cpu, msr, "half of a merged pair");
	if (value & MODEL_EN && !cpu->core->zen && (event & 0xff) >= 0xe0)
		model_break_rule(cpu, msr, "a northbridge event, which the cores share");
	return model_write_select(cpu, msr, counter, value, CTL_DEFINED);
}

static bool amd_write(struct model_cpu *cpu, uint32_t msr, uint64_t value)
{
	int selected = counter_at(cpu, msr, PERF_LEGACY_CTL0, PERF_CTL0);
	int counter = counter_at(cpu, msr, PERF_LEGACY_CTR0, PERF_CTR0);
	struct model_registers *registers = &cpu->registers;

	if (selected >= 0)
		return write_select(cpu, msr, selected, value);
	if (counter >= 0)
		return model_store(cpu, msr, &registers->count[counter], value, MODEL_COUNT_MASK);
	if (msr == PERF_CNTR_GLOBAL_CTL && cpu->core->global_registers)
		return model_store(cpu, msr, &registers->global_control, value,
				   cpu->core->counters);
	/* This one ignores the bits that it lacks, and Linux sets them. */
	if (msr == PERF_CNTR_GLOBAL_STATUS_CLR && cpu->core->global_registers) {
		model_acknowledge(cpu, value);
		return true;
	}
	return model_ibs_write(cpu, msr, value);
}

static uint32_t rate_of(uint32_t event)
{
	switch (event) {
	case 0x076: /* cycles */
	case 0x0c0: /* instructions */
	case 0x0c1: /* ops */
		return MODEL_RATE_CYCLES;
	case 0x0c2:
		return MODEL_RATE_BRANCHES;
	case 0x120:
		return MODEL_RATE_REFERENCE;
	case 0xfff: /* lends the counter to the one before it */
		return 0;
	default:
		return MODEL_RATE_OTHER;
	}
}

static struct model_setting amd_setting(const struct model_cpu *cpu, unsigned int counter)
{
	uint64_t select = cpu->registers.select[counter];

	return (struct model_setting){ select, event_of(select), rate_of(event_of(select)) };
}

const struct model_vendor model_amd = {
	.msr_ranges = { { PERF_CNTR_GLOBAL_STATUS, PERF_CNTR_GLOBAL_STATUS_CLR },
			{ PERF_LEGACY_CTL0, PERF_LEGACY_CTR0 + 3 },
			{ PERF_CTL0, PERF_CTL0 + 11 },
			{ IBS_FIRST, IBS_LAST } },
	.read = amd_read,
	.write = amd_write,
	.setting = amd_setting,
};
