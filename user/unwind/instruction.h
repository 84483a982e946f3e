/* SPDX-License-Identifier: GPL-2.0-only */
/* What a decoded instruction does to the registers, the stack and the flow of control. */
#pragma once

#include "base/types.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,   /* of @target, or of anything if that is 0 */
	FLOW_JUMP,   /* to @target */
	FLOW_BRANCH, /* to @target, or on to the next instruction */
	FLOW_SWITCH, /* an indirect jump, which may stay in the function */
	FLOW_LEAVE,  /* a return, or a jump that is surely a tail call */
	FLOW_STOP,   /* a trap or a halt */
};

enum effect_kind {
	EFFECT_MOVE,  /* reg = base + offset */
	EFFECT_LOAD,  /* reg = memory[base + offset] */
	EFFECT_STORE, /* memory[base + offset] = reg */
};

/* What a branch does after a comparison of zero with zero. */
enum branch_outcome {
	BRANCH_UNKNOWN,
	BRANCH_TAKEN,
	BRANCH_NOT_TAKEN,
};

#define REGISTER_BIT(reg) ((u64)1 << (reg))
#define NO_REGISTER 0xff
#define LONGEST_INSTRUCTION 15

struct register_effect {
	u8 kind; /* enum effect_kind */
	u8 reg;	 /* a store may have NO_REGISTER */
	u8 base;
	s32 offset;
};

struct instruction {
	u64 target;
	u64 operand_addr; /* x86: the slot of an indirect call or jump, or what a lea forms; if
			     fixed */
	u64 clobbered;	  /* registers that hold something unknown after the effects */
	struct register_effect effects[3];
	u16 constant; /* with @sets_constant: the lowest bits of what is @clobbered */
	u8 effect_count;
	u8 size;
	u8 flow;	    /* enum flow */
	u8 return_register; /* of FLOW_LEAVE, where there is a link register */
	u8 jump_register;   /* of FLOW_SWITCH or FLOW_LEAVE, or NO_REGISTER */
	u8 at_zero;	    /* of FLOW_BRANCH: enum branch_outcome */
	bool tests_result;  /* it compares a system call's result with zero */
	bool sets_constant;
	bool is_return;		 /* of FLOW_LEAVE */
	bool is_table_jump;	 /* of FLOW_SWITCH: to an offset from a table, as a `switch` has */
	bool may_start_function; /* it is padding, or typical of a prologue */
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, u8 reg,
				   u8 base, s32 offset)
{
	instruction->effects[instruction->effect_count++] = (struct register_effect){
		.kind = kind, .reg = reg, .base = base, .offset = offset
	};
}

static inline bool instruction_writes(const struct instruction *instruction, u8 reg)
{
	for (u8 i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_STORE &&
		    instruction->effects[i].reg == reg)
			return true;
	return instruction->clobbered & REGISTER_BIT(reg);
}
