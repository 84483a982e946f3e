// SPDX-License-Identifier: GPL-2.0-only
/* Models the MSRs of Intel's PMU, the rate of each event, and the errata on their use. */
#include "model.h"

enum {
	IA32_PMC0 = 0xc1,
	IA32_PERFEVTSEL0 = 0x186,
	MSR_OFFCORE_RSP_0 = 0x1a6,
	MSR_OFFCORE_RSP_1 = 0x1a7,
	IA32_FIXED_CTR0 = 0x309,
	IA32_PERF_METRICS = 0x329,
	IA32_PERF_CAPABILITIES = 0x345,
	IA32_FIXED_CTR_CTRL = 0x38d,
	IA32_PERF_GLOBAL_STATUS = 0x38e,
	IA32_PERF_GLOBAL_CTRL = 0x38f,
	IA32_PERF_GLOBAL_OVF_CTRL = 0x390,
	IA32_PEBS_ENABLE = 0x3f1,
	MSR_PEBS_DATA_CFG = 0x3f2,
	MSR_PEBS_LD_LAT = 0x3f6,
	MSR_PEBS_FRONTEND = 0x3f7,
	IA32_A_PMC0 = 0x4c1,
	IA32_DS_AREA = 0x600,
};

#define PEBS_TRAP MODEL_BIT(6)
#define PEBS_ARCH_REG MODEL_BIT(7)
#define FW_WRITE MODEL_BIT(13)
#define PEBS_BASELINE MODEL_BIT(14)
#define PERF_METRICS_AVAILABLE MODEL_BIT(15)

#define SELECT_DEFINED 0xffd7ffffULL /* without pin control and any-thread */
#define SELECT_ANY MODEL_BIT(21)
#define GLOBAL_METRICS MODEL_BIT(48)
#define STATUS_OTHER_BITS (MODEL_BIT(55) | MODEL_BITS(63, 61))
#define STATUS_VERSION_4_BITS MODEL_BITS(60, 58)
#define SKYLAKE_PEBS_ENABLE_DEFINED 0xf0000000fULL /* four counters, and load latency on each */
#define PEBS_DATA_CFG_DEFINED 0xff00000fULL
/* In 255ths of the slots: a quarter each retire, are wasted, or wait for the front or back end. */
#define METRICS 0x3f404040

static const uint32_t fixed_rates[] = { MODEL_RATE_CYCLES, MODEL_RATE_CYCLES, MODEL_RATE_REFERENCE,
					MODEL_RATE_SLOTS };

static bool is_adaptive(const struct model_core *core)
{
	return core->pebs_format >= 4;
}

/* The counter that @msr belongs to in a row of registers, or -1. */
static int counter_at(const struct model_cpu *cpu, uint32_t msr, uint32_t first_msr,
		      unsigned int first)
{
	uint32_t index = msr - first_msr;

	return index < 8 && model_has_counter(cpu, first + index) ? (int)(first + index) : -1;
}

static int full_width_counter_at(const struct model_cpu *cpu, uint32_t msr)
{
	int counter = counter_at(cpu, msr, IA32_FIXED_CTR0, MODEL_FIXED);

	if (counter < 0 && cpu->core->capabilities_register)
		counter = counter_at(cpu, msr, IA32_A_PMC0, 0);
	return counter;
}

static uint64_t capabilities(const struct model_core *core)
{
	return FW_WRITE | core->pebs_format << 8 |
	       (core->pebs_format ? PEBS_TRAP | PEBS_ARCH_REG : 0) |
	       (is_adaptive(core) ? PEBS_BASELINE : 0) |
	       (core->metrics_register ? PERF_METRICS_AVAILABLE : 0);
}

static uint64_t fixed_control_bits(const struct model_cpu *cpu)
{
	uint64_t each =
		(cpu->core->any_thread ? 0xf : 0xb) | (is_adaptive(cpu->core) ? MODEL_BIT(32) : 0);
	uint64_t bits = 0;

	for (unsigned int i = 0; model_has_counter(cpu, MODEL_FIXED + i); i++)
		bits |= each << 4 * i;
	return bits;
}

static uint64_t global_bits(const struct model_core *core)
{
	return core->counters | (core->metrics_register ? GLOBAL_METRICS : 0);
}

/* A register that only holds what was written to it. @defined is 0 if the core lacks it. */
struct plain_register {
	uint64_t *value;
	uint64_t defined;
};

static struct plain_register find_plain(struct model_cpu *cpu, uint32_t msr)
{
	struct model_registers *registers = &cpu->registers;
	const struct model_core *core = cpu->core;
	uint64_t with_pebs = core->pebs_format ? ~0ULL : 0;

	switch (msr) {
	case IA32_FIXED_CTR_CTRL:
		return (struct plain_register){ &registers->fixed_control,
						fixed_control_bits(cpu) };
	case IA32_PERF_GLOBAL_CTRL:
		return (struct plain_register){ &registers->global_control, global_bits(core) };
	case MSR_OFFCORE_RSP_0:
	case MSR_OFFCORE_RSP_1:
		return (struct plain_register){ &registers->second[msr & 1], ~0ULL };
	case MSR_PEBS_LD_LAT:
	case MSR_PEBS_FRONTEND:
		return (struct plain_register){ &registers->second[2 + (msr & 1)], with_pebs };
	case IA32_DS_AREA:
		return (struct plain_register){ &registers->ds_area, with_pebs };
	case IA32_PEBS_ENABLE:
		return (struct plain_register){ &registers->pebs_enable,
						is_adaptive(core) ?
							core->counters :
							with_pebs & SKYLAKE_PEBS_ENABLE_DEFINED };
	case MSR_PEBS_DATA_CFG:
		return (struct plain_register){ &registers->pebs_data_cfg,
						is_adaptive(core) ? PEBS_DATA_CFG_DEFINED : 0 };
	default:
		return (struct plain_register){};
	}
}

static bool intel_read(struct model_cpu *cpu, uint32_t msr, uint64_t *value)
{
	struct plain_register plain = find_plain(cpu, msr);
	int selected = counter_at(cpu, msr, IA32_PERFEVTSEL0, 0);
	int counter = counter_at(cpu, msr, IA32_PMC0, 0);

	if (counter < 0)
		counter = full_width_counter_at(cpu, msr);
	if (selected >= 0)
		*value = cpu->registers.select[selected];
	else if (counter >= 0)
		*value = cpu->registers.count[counter];
	else if (plain.defined)
		*value = *plain.value;
	else if (msr == IA32_PERF_CAPABILITIES && cpu->core->capabilities_register)
		*value = capabilities(cpu->core);
	else if (msr == IA32_PERF_METRICS && cpu->core->metrics_register)
		*value = METRICS;
	else if (msr == IA32_PERF_GLOBAL_STATUS)
		*value = cpu->status;
	else
		return msr == IA32_PERF_GLOBAL_OVF_CTRL;
	return true;
}

static void check_event(struct model_cpu *cpu, uint32_t msr, uint16_t code)
{
	const struct model_core *core = cpu->core;
	const uint64_t *second = cpu->registers.second;

	if (!(code & 0xff))
		model_break_rule(cpu, msr, "event 0 is not an event");
	if (core->memory_events_leak && (code & 0xff) >= 0xd0 && (code & 0xff) <= 0xd3)
		model_break_rule(cpu, msr, "erratum: the event leaks to the sibling thread");
	for (size_t i = 0; i < MODEL_LENGTH(core->qualified_events); i++) {
		if (code == core->qualified_events[i] &&
		    !(second[0] | second[1] | second[2] | second[3]))
			model_break_rule(cpu, msr, "the event's second register was not set");
	}
}

static bool write_select(struct model_cpu *cpu, uint32_t msr, unsigned int counter, uint64_t value)
{
	if (value & MODEL_EN)
		check_event(cpu, msr, value);
	return model_write_select(cpu, msr, counter, value,
				  SELECT_DEFINED | (cpu->core->any_thread ? SELECT_ANY : 0) |
					  (is_adaptive(cpu->core) ? MODEL_ADAPTIVE : 0));
}

static bool write_count(struct model_cpu *cpu, uint32_t msr, unsigned int counter, uint64_t value)
{
	if (model_is_counting(cpu, counter))
		model_break_rule(cpu, msr, "wrong order: a counter was written while it ran");
	if (counter == 3 && cpu->core->transactions_use_counter_3)
		model_break_rule(cpu, msr, "erratum: counter 3 is the microcode's");
	cpu->fresh |= MODEL_BIT(counter);
	cpu->pebs_armed &= ~MODEL_BIT(counter);
	return model_store(cpu, msr, &cpu->registers.count[counter], value, MODEL_COUNT_MASK);
}

static bool write_plain(struct model_cpu *cpu, uint32_t msr, struct plain_register plain,
			uint64_t value)
{
	if (msr == IA32_PERF_GLOBAL_CTRL && value && cpu->in_nmi &&
	    cpu->core->unmask_rule == MODEL_UNMASK_SMALL_CORE &&
	    cpu->registers.lvtpc & MODEL_LVT_MASKED)
		model_break_rule(cpu, msr, "wrong order: restarted before the unmask");
	if (msr == IA32_PEBS_ENABLE)
		cpu->pebs_armed &= value;
	return model_store(cpu, msr, plain.value, value, plain.defined);
}

static bool write_overflow_control(struct model_cpu *cpu, uint64_t value)
{
	bool has_version_4 = (model_cpuid(cpu, 0xa, 0).eax & 0xff) >= 4;

	/* This faults but breaks no rule, since a driver has no other way to find out. */
	if (has_version_4 && cpu->core->cannot_freeze && value & STATUS_VERSION_4_BITS)
		return false;
	if (value & ~(global_bits(cpu->core) | STATUS_OTHER_BITS |
		      (has_version_4 ? STATUS_VERSION_4_BITS : 0)))
		return model_break_rule(cpu, IA32_PERF_GLOBAL_OVF_CTRL, "reserved bit");
	model_acknowledge(cpu, value);
	return true;
}

static bool intel_write(struct model_cpu *cpu, uint32_t msr, uint64_t value)
{
	struct plain_register plain = find_plain(cpu, msr);
	int selected = counter_at(cpu, msr, IA32_PERFEVTSEL0, 0);
	int narrow = counter_at(cpu, msr, IA32_PMC0, 0);
	int wide = full_width_counter_at(cpu, msr);

	if (selected >= 0)
		return write_select(cpu, msr, selected, value);
	if (narrow >= 0)
		return write_count(cpu, msr, narrow, (int64_t)(int32_t)value & MODEL_COUNT_MASK);
	if (wide >= 0)
		return write_count(cpu, msr, wide, value);
	if (plain.defined)
		return write_plain(cpu, msr, plain, value);
	if (msr == IA32_PERF_GLOBAL_OVF_CTRL)
		return write_overflow_control(cpu, value);
	return (msr == IA32_PERF_METRICS && cpu->core->metrics_register) ||
	       model_break_rule(cpu, msr, "missing register");
}

static struct model_setting fixed_setting(const struct model_cpu *cpu, unsigned int index)
{
	uint64_t bits = cpu->registers.fixed_control >> 4 * index;

	return (struct model_setting){
		.select = (bits & 1 ? MODEL_OS | MODEL_EN : 0) |
			  (bits & 2 ? MODEL_USR | MODEL_EN : 0) | (bits & 8 ? MODEL_INT : 0) |
			  (bits & MODEL_BIT(32) ? MODEL_ADAPTIVE : 0) | (index + 1) << 8,
		.rate = fixed_rates[index],
	};
}

static uint32_t general_rate(uint16_t code)
{
	if (code == 0x003c || (code & 0xff) == 0xc0)
		return MODEL_RATE_CYCLES;
	if (code == 0x01a4)
		return MODEL_RATE_SLOTS;
	return code == 0x00c4 || code == 0x04c4 ? MODEL_RATE_BRANCHES : MODEL_RATE_OTHER;
}

static struct model_setting intel_setting(const struct model_cpu *cpu, unsigned int counter)
{
	uint64_t select;

	if (counter >= MODEL_FIXED)
		return fixed_setting(cpu, counter - MODEL_FIXED);
	select = cpu->registers.select[counter];
	return (struct model_setting){ select, select & 0xff, general_rate(select) };
}

static void intel_check_load(struct model_cpu *cpu, unsigned int counter)
{
	const struct model_core *core = cpu->core;
	uint64_t load = MODEL_COUNT_MASK + 1 - cpu->registers.count[counter];

	if (load < 2 || load < core->min_load)
		model_break_rule(cpu, counter, "erratum: period too short");
	if (counter >= MODEL_FIXED || (cpu->registers.select[counter] & 0xffff) != 0x01c0)
		return;
	if (load < core->min_instructions_load)
		model_break_rule(cpu, counter, "erratum: period too short");
	if (core->instructions_load_multiple && load % core->instructions_load_multiple)
		model_break_rule(cpu, counter, "erratum: low bits in the period");
}

const struct model_vendor model_intel = {
	.msr_ranges = { { IA32_PMC0, IA32_PMC0 + 7 },
			{ IA32_PERFEVTSEL0, IA32_PERFEVTSEL0 + 7 },
			{ MSR_OFFCORE_RSP_0, MSR_OFFCORE_RSP_1 },
			{ IA32_FIXED_CTR0, IA32_FIXED_CTR0 + 3 },
			{ IA32_PERF_METRICS, IA32_PERF_METRICS },
			{ IA32_PERF_CAPABILITIES, IA32_PERF_CAPABILITIES },
			{ IA32_FIXED_CTR_CTRL, IA32_PERF_GLOBAL_OVF_CTRL },
			{ IA32_PEBS_ENABLE, MSR_PEBS_DATA_CFG },
			{ MSR_PEBS_LD_LAT, MSR_PEBS_FRONTEND },
			{ IA32_A_PMC0, IA32_A_PMC0 + 7 },
			{ IA32_DS_AREA, IA32_DS_AREA } },
	.read = intel_read,
	.write = intel_write,
	.setting = intel_setting,
	.check_load = intel_check_load,
};
