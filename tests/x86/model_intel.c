// SPDX-License-Identifier: GPL-2.0-only
#include "model.h"

enum {
	IA32_PMC0 = 0xc1,
	IA32_PERFEVTSEL0 = 0x186,
	IA32_FIXED_CTR0 = 0x309,
	IA32_PERF_CAPABILITIES = 0x345,
	IA32_FIXED_CTR_CTRL = 0x38d,
	IA32_PERF_GLOBAL_STATUS = 0x38e,
	IA32_PERF_GLOBAL_CTRL = 0x38f,
	IA32_PERF_GLOBAL_OVF_CTRL = 0x390,
	IA32_A_PMC0 = 0x4c1,
};

#define FW_WRITE BIT_ULL(13)
#define SELECT_DEFINED 0xffd7ffffULL /* without pin control and any-thread */
#define SELECT_ANY BIT_ULL(21)
#define STATUS_OTHER_BITS (BIT_ULL(55) | GENMASK_ULL(63, 58))

static const u32 fixed_rates[] = { MODEL_RATE_INSTRUCTIONS, MODEL_RATE_CYCLES, MODEL_RATE_REFERENCE,
				   MODEL_RATE_SLOTS };

/* The counter that @msr belongs to in a row of registers, or -1. */
static int counter_at(const struct model_cpu *cpu, u32 msr, u32 first_msr, unsigned int first)
{
	u32 index = msr - first_msr;

	return index < 8 && model_has_counter(cpu, first + index) ? (int)(first + index) : -1;
}

static int full_width_counter_at(const struct model_cpu *cpu, u32 msr)
{
	int counter = counter_at(cpu, msr, IA32_FIXED_CTR0, MODEL_FIXED);

	if (counter < 0 && cpu->core->capabilities_register)
		counter = counter_at(cpu, msr, IA32_A_PMC0, 0);
	return counter;
}

static bool intel_read(struct model_cpu *cpu, u32 msr, u64 *value)
{
	int selected = counter_at(cpu, msr, IA32_PERFEVTSEL0, 0);
	int counter = counter_at(cpu, msr, IA32_PMC0, 0);

	if (counter < 0)
		counter = full_width_counter_at(cpu, msr);
	if (selected >= 0)
		*value = cpu->registers.select[selected];
	else if (counter >= 0)
		*value = cpu->registers.count[counter];
	else if (msr == IA32_PERF_CAPABILITIES && cpu->core->capabilities_register)
		*value = FW_WRITE;
	else if (msr == IA32_FIXED_CTR_CTRL && cpu->core->counters >> MODEL_FIXED)
		*value = cpu->registers.fixed_control;
	else if (msr == IA32_PERF_GLOBAL_STATUS)
		*value = cpu->status;
	else if (msr == IA32_PERF_GLOBAL_CTRL)
		*value = cpu->registers.global_control;
	else
		return false;
	return true;
}

static void check_event(struct model_cpu *cpu, u32 msr, u16 code)
{
	const struct model_core *core = cpu->core;

	if (!(code & 0xff))
		model_fault(cpu, msr, "event 0 is not an event");
	if (core->memory_events_leak && (code & 0xff) >= 0xd0 && (code & 0xff) <= 0xd3)
		model_fault(cpu, msr, "erratum: the event leaks to the sibling thread");
	for (size_t i = 0; i < ARRAY_SIZE(core->qualified_events); i++) {
		if (code == core->qualified_events[i])
			model_fault(cpu, msr, "the event's second register was not set");
	}
}

static void write_select(struct model_cpu *cpu, u32 msr, unsigned int counter, u64 value)
{
	model_check_reserved(cpu, msr, value,
			     SELECT_DEFINED | (cpu->core->any_thread ? SELECT_ANY : 0));
	if (value & MODEL_EN)
		check_event(cpu, msr, value);
	model_write_select(cpu, msr, counter, value);
}

static void write_count(struct model_cpu *cpu, u32 msr, unsigned int counter, u64 value)
{
	model_check_reserved(cpu, msr, value, MODEL_COUNT_MASK);
	if (model_is_counting(cpu, counter))
		model_fault(cpu, msr, "wrong order: a counter was written while it ran");
	if (counter == 3 && cpu->core->transactions_use_counter_3)
		model_fault(cpu, msr, "erratum: counter 3 is the microcode's");
	cpu->registers.count[counter] = value & MODEL_COUNT_MASK;
	cpu->fresh |= BIT_ULL(counter);
}

static void write_fixed_control(struct model_cpu *cpu, u64 value)
{
	u64 defined = 0;

	for (unsigned int i = 0; model_has_counter(cpu, MODEL_FIXED + i); i++)
		defined |= (cpu->core->any_thread ? 0xfULL : 0xbULL) << 4 * i;
	model_check_reserved(cpu, IA32_FIXED_CTR_CTRL, value, defined);
	cpu->registers.fixed_control = value;
}

static void write_global_control(struct model_cpu *cpu, u64 value)
{
	model_check_reserved(cpu, IA32_PERF_GLOBAL_CTRL, value, cpu->core->counters);
	if (value && cpu->in_nmi && cpu->core->unmask_rule == MODEL_UNMASK_SMALL_CORE &&
	    cpu->registers.lvtpc & MODEL_LVT_MASKED)
		model_fault(cpu, IA32_PERF_GLOBAL_CTRL, "wrong order: restarted before the unmask");
	cpu->registers.global_control = value;
}

static void write_overflow_control(struct model_cpu *cpu, u64 value)
{
	model_check_reserved(cpu, IA32_PERF_GLOBAL_OVF_CTRL, value,
			     cpu->core->counters | STATUS_OTHER_BITS);
	model_acknowledge(cpu, value);
}

static bool intel_write(struct model_cpu *cpu, u32 msr, u64 value)
{
	int selected = counter_at(cpu, msr, IA32_PERFEVTSEL0, 0);
	int narrow = counter_at(cpu, msr, IA32_PMC0, 0);
	int wide = full_width_counter_at(cpu, msr);

	if (selected >= 0)
		write_select(cpu, msr, selected, value);
	else if (narrow >= 0)
		write_count(cpu, msr, narrow, (s64)(s32)value & MODEL_COUNT_MASK);
	else if (wide >= 0)
		write_count(cpu, msr, wide, value);
	else if (msr == IA32_FIXED_CTR_CTRL && cpu->core->counters >> MODEL_FIXED)
		write_fixed_control(cpu, value);
	else if (msr == IA32_PERF_GLOBAL_CTRL)
		write_global_control(cpu, value);
	else if (msr == IA32_PERF_GLOBAL_OVF_CTRL)
		write_overflow_control(cpu, value);
	else
		return false;
	return true;
}

static struct model_setting fixed_setting(const struct model_cpu *cpu, unsigned int index)
{
	u64 bits = cpu->registers.fixed_control >> 4 * index;

	return (struct model_setting){
		.select = (bits & 1 ? MODEL_OS | MODEL_EN : 0) |
			  (bits & 2 ? MODEL_USR | MODEL_EN : 0) | (bits & 8 ? MODEL_INT : 0),
		.rate = fixed_rates[index],
	};
}

static struct model_setting intel_setting(const struct model_cpu *cpu, unsigned int counter)
{
	struct model_setting setting = { .rate = MODEL_RATE_OTHER };

	if (counter >= MODEL_FIXED)
		return fixed_setting(cpu, counter - MODEL_FIXED);
	setting.select = cpu->registers.select[counter];
	if ((setting.select & 0xffff) == 0x003c)
		setting.rate = MODEL_RATE_CYCLES;
	else if ((setting.select & 0xff) == 0xc0)
		setting.rate = MODEL_RATE_INSTRUCTIONS;
	return setting;
}

static void intel_check_load(struct model_cpu *cpu, unsigned int counter)
{
	const struct model_core *core = cpu->core;
	u64 load = MODEL_COUNT_MASK + 1 - cpu->registers.count[counter];

	if (load < 2 || load < core->min_load)
		model_fault(cpu, counter, "erratum: period too short");
	if (counter >= MODEL_FIXED || (cpu->registers.select[counter] & 0xffff) != 0x01c0)
		return;
	if (load < core->min_instructions_load)
		model_fault(cpu, counter, "erratum: period too short");
	if (core->instructions_load_multiple && load % core->instructions_load_multiple)
		model_fault(cpu, counter, "erratum: low bits in the period");
}

const struct model_vendor model_intel = {
	.read = intel_read,
	.write = intel_write,
	.setting = intel_setting,
	.check_load = intel_check_load,
};
