// SPDX-License-Identifier: GPL-2.0-only
/* Models AMD's instruction-based sampling of ops; that of fetches can be on but never fires. */
#include "model.h"

#define IBS_FETCH_CTL 0xc0011030
#define IBS_OP_CTL 0xc0011033
#define IBS_OP_RIP 0xc0011034
#define IBS_OP_DATA 0xc0011035
#define IBS_CTL 0xc001103a
#define IBS_OP_DATA_4 0xc001103d
#define IBS_OP_CTL_2 0xc001103e
#define IBS_FETCH_CTL_2 0xc001103f

#define OP_EN MODEL_BIT(17)
#define OP_VAL MODEL_BIT(18)
#define OP_CTL_DEFINED 0x07ffffff07ffffffULL
#define OP_2_DIS MODEL_BIT(0)
#define OP_2_NOT_LOWER_HALF MODEL_BIT(1)
#define OP_2_NOT_UPPER_HALF MODEL_BIT(2)
#define OP_2_DEFINED MODEL_BITS(3, 0)
#define RIP_INVALID MODEL_BIT(38)
#define GARBAGE_RIP 0x0000700dead0beefULL

#define LVT_OFFSET_VAL MODEL_BIT(8)

static uint64_t max_count(uint64_t control)
{
	return ((control >> 20 & 0x7f) << 16 | (control & 0xffff)) << 4;
}

static uint64_t current_count(uint64_t control)
{
	return control >> 32;
}

bool model_ibs_is_enabled(const struct model_cpu *cpu)
{
	return cpu->registers.ibs_op_control & OP_EN &&
	       !(cpu->registers.ibs_op_control_2 & OP_2_DIS);
}

bool model_ibs_is_waiting(const struct model_cpu *cpu)
{
	return model_ibs_is_enabled(cpu) && cpu->registers.ibs_op_control & OP_VAL;
}

static bool is_counting(const struct model_cpu *cpu)
{
	return model_ibs_is_enabled(cpu) && !model_ibs_is_waiting(cpu);
}

/* NULL for a register that software cannot write. */
static uint64_t *control_at(struct model_cpu *cpu, uint32_t msr)
{
	struct model_registers *registers = &cpu->registers;

	if (msr == IBS_OP_CTL || msr == IBS_FETCH_CTL)
		return msr == IBS_OP_CTL ? &registers->ibs_op_control :
					   registers->ibs_fetch_control;
	if (msr == IBS_OP_CTL_2 && cpu->core->ibs_second_control)
		return &registers->ibs_op_control_2;
	if (msr == IBS_FETCH_CTL_2 && cpu->core->ibs_second_control)
		return &registers->ibs_fetch_control[1];
	return NULL;
}

bool model_ibs_read(struct model_cpu *cpu, uint32_t msr, uint64_t *value)
{
	const uint64_t *control = control_at(cpu, msr);

	if (!cpu->core->ibs)
		return false;
	if (control) {
		*value = *control;
	} else if (msr == IBS_OP_RIP || msr == IBS_OP_DATA) {
		if (!(cpu->registers.ibs_op_control & OP_VAL))
			model_break_rule(cpu, msr, "wrong order: no sample is there to read");
		*value = msr == IBS_OP_RIP ? cpu->ibs_rip : cpu->ibs_data;
	} else if (msr == IBS_CTL) {
		*value = LVT_OFFSET_VAL | MODEL_IBS_LVT;
	}
	return control || (msr >= IBS_FETCH_CTL && msr <= IBS_OP_DATA_4);
}

bool model_ibs_write(struct model_cpu *cpu, uint32_t msr, uint64_t value)
{
	uint64_t defined = msr == IBS_OP_CTL ? OP_CTL_DEFINED : ~0ULL;
	uint64_t *control = control_at(cpu, msr);
	bool was_counting = is_counting(cpu);

	if (!cpu->core->ibs || !control)
		return model_break_rule(cpu, msr, "missing register");
	if (msr == IBS_OP_CTL && value & OP_EN && max_count(value) < 9 * 16)
		model_break_rule(cpu, msr, "reserved period");
	if (msr == IBS_OP_CTL && value & OP_EN && was_counting)
		model_break_rule(cpu, msr, "wrong order: reprogrammed while it ran");
	if (!model_store(cpu, msr, control, value, msr == IBS_OP_CTL_2 ? OP_2_DEFINED : defined))
		return false;
	/* An op that was tagged before the stop can still interrupt, without a sample. */
	if (was_counting && !model_ibs_is_enabled(cpu) && cpu->ibs_nmi_after_stop)
		cpu->raised++;
	return true;
}

/* An op takes one cycle, so it makes no difference which of the two is counted. */
uint64_t model_ibs_quiet_instructions(const struct model_cpu *cpu)
{
	uint64_t control = cpu->registers.ibs_op_control;

	if (!is_counting(cpu))
		return UINT64_MAX;
	if (current_count(control) >= max_count(control))
		return 0;
	return max_count(control) - current_count(control) - 1;
}

/* 37 and 100 share no factor, so the share is exact in any hundred ops. */
static bool is_dropped(const struct model_cpu *cpu, uint64_t ip)
{
	uint64_t filter = ip >> 63 ? OP_2_NOT_UPPER_HALF : OP_2_NOT_LOWER_HALF;

	return cpu->ibs_tagged * 37 % 100 < cpu->faults.ibs_discarded_percent ||
	       cpu->registers.ibs_op_control_2 & filter;
}

static void take_sample(struct model_cpu *cpu, uint64_t ip)
{
	uint32_t every = cpu->faults.ibs_invalid_every;
	uint64_t number = ++cpu->ibs_samples;
	bool invalid = every && number % every == 0;

	cpu->ibs_rip = invalid ? GARBAGE_RIP : ip;
	cpu->ibs_data = invalid ? RIP_INVALID : 0;
	cpu->registers.ibs_op_control |= OP_VAL;
	if (cpu->registers.extended_lvt[MODEL_IBS_LVT] == MODEL_LVT_NMI &&
	    cpu->faults.defect != MODEL_NO_IBS_INTERRUPT)
		cpu->raised++;
}

void model_ibs_count(struct model_cpu *cpu, uint64_t instructions, uint64_t ip)
{
	uint64_t *control = &cpu->registers.ibs_op_control;
	uint64_t count = current_count(*control) + instructions;

	if (!instructions || !is_counting(cpu))
		return;
	if (count >= max_count(*control)) {
		cpu->ibs_tagged++;
		if (!is_dropped(cpu, ip))
			take_sample(cpu, ip);
		count = cpu->ibs_tagged * 37 % 128; /* the low seven bits start over at random */
	}
	*control = count << 32 | (uint32_t)*control;
}
