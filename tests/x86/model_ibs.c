// SPDX-License-Identifier: GPL-2.0-only
#include "model.h"

#define IBS_OP_CTL 0xc0011033
#define IBS_OP_RIP 0xc0011034
#define IBS_OP_DATA 0xc0011035
#define IBS_CTL 0xc001103a

#define OP_EN BIT_ULL(17)
#define OP_VAL BIT_ULL(18)
#define OP_CNT_CTL BIT_ULL(19)
#define OP_CTL_DEFINED 0x07ffffff07feffffULL
#define RIP_INVALID BIT_ULL(38)
#define GARBAGE_RIP 0x0000700dead0beefULL

#define LVT_OFFSET 1
#define LVT_OFFSET_VAL BIT_ULL(8)

static u64 max_count(u64 control)
{
	return ((control >> 20 & 0x7f) << 16 | (control & 0xffff)) << 4;
}

static u64 current_count(u64 control)
{
	return control >> 32;
}

static u32 rate(u64 control)
{
	return control & OP_CNT_CTL ? MODEL_RATE_INSTRUCTIONS : MODEL_RATE_CYCLES;
}

bool model_ibs_is_enabled(const struct model_cpu *cpu)
{
	return cpu->registers.ibs_op_control & OP_EN;
}

bool model_ibs_is_waiting(const struct model_cpu *cpu)
{
	return model_ibs_is_enabled(cpu) && cpu->registers.ibs_op_control & OP_VAL;
}

static bool is_counting(const struct model_cpu *cpu)
{
	return model_ibs_is_enabled(cpu) && !model_ibs_is_waiting(cpu);
}

bool model_ibs_read(struct model_cpu *cpu, u32 msr, u64 *value)
{
	if (!cpu->core->ibs)
		return false;
	if (msr == IBS_OP_RIP || msr == IBS_OP_DATA) {
		if (!(cpu->registers.ibs_op_control & OP_VAL))
			model_fault(cpu, msr, "wrong order: no sample is there to read");
		*value = msr == IBS_OP_RIP ? cpu->ibs_rip : cpu->ibs_data;
	} else if (msr == IBS_OP_CTL) {
		*value = cpu->registers.ibs_op_control;
	} else if (msr == IBS_CTL) {
		*value = LVT_OFFSET_VAL | LVT_OFFSET;
	} else {
		return false;
	}
	return true;
}

bool model_ibs_write(struct model_cpu *cpu, u32 msr, u64 value)
{
	if (!cpu->core->ibs || msr != IBS_OP_CTL)
		return false;
	model_check_reserved(cpu, msr, value, OP_CTL_DEFINED);
	if (value & OP_EN && max_count(value) < 9 * 16)
		model_fault(cpu, msr, "reserved period");
	if (value & OP_EN && is_counting(cpu))
		model_fault(cpu, msr, "wrong order: reprogrammed while it ran");
	/* An op that was tagged before the stop can still interrupt, without a sample. */
	if (!(value & OP_EN) && is_counting(cpu) && cpu->ibs_nmi_after_stop)
		cpu->raised++;
	cpu->registers.ibs_op_control = value;
	return true;
}

bool model_ibs_read_apic(const struct model_cpu *cpu, u32 offset, u32 *value)
{
	if (!cpu->core->ibs || offset < 0x500 || offset > 0x530 || offset % 0x10)
		return false;
	*value = MODEL_LVT_MASKED;
	if (offset == 0x500 + LVT_OFFSET * 0x10 && cpu->defect != MODEL_NO_IBS_INTERRUPT)
		*value = MODEL_LVT_NMI;
	return true;
}

u64 model_ibs_limit(const struct model_cpu *cpu, u64 cycles)
{
	u64 control = cpu->registers.ibs_op_control;
	u64 left = max_count(control) - current_count(control);

	if (!is_counting(cpu) || model_events_in(cpu, cycles, rate(control)) < left)
		return cycles;
	return model_cycles_for(cpu, left, rate(control));
}

static void take_sample(struct model_cpu *cpu, u64 ip)
{
	bool invalid = ++cpu->ibs_samples % MODEL_IBS_INVALID_EVERY == 0;

	cpu->ibs_rip = invalid ? GARBAGE_RIP : ip;
	cpu->ibs_data = invalid ? RIP_INVALID : 0;
	cpu->registers.ibs_op_control |= OP_VAL;
	if (cpu->defect != MODEL_NO_IBS_INTERRUPT)
		cpu->raised++;
}

void model_ibs_run(struct model_cpu *cpu, u64 cycles, u64 ip)
{
	u64 *control = &cpu->registers.ibs_op_control;
	u64 count;

	if (!is_counting(cpu))
		return;
	count = current_count(*control) + model_events_in(cpu, cycles, rate(*control));
	if (count >= max_count(*control)) {
		take_sample(cpu, ip);
		count = cpu->ibs_samples * 37 % 128; /* the low seven bits start over at random */
	}
	*control = count << 32 | (u32)*control;
}
