/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/rule.h"
#include "unwind/snapshot.h"

/* The registers of one activation. */
struct frame {
	const struct isa *isa;
	u64 known; /* a bit for each register */
	u64 registers[ISA_MAX_REGISTERS];
	bool interrupted; /* the program counter is exact, and not a return address */
	bool sp_is_floor; /* the stack pointer may be higher than it says */
};

enum outcome {
	OUTCOME_OK,
	OUTCOME_NO_MEMORY, /* see the snapshot's missed_addr */
	OUTCOME_NO_RULE,   /* an unknown register, or an expression that is not valid */
};

static inline bool frame_get(const struct frame *frame, u64 reg, u64 *value)
{
	if (reg >= ISA_MAX_REGISTERS || !(frame->known & REGISTER_BIT(reg)))
		return false;
	*value = frame->registers[reg];
	return true;
}

static inline void frame_set(struct frame *frame, u8 reg, u64 value)
{
	frame->registers[reg] = value;
	frame->known |= REGISTER_BIT(reg);
}

/* Turns @frame into its caller. After a failure it holds nothing of use. */
enum outcome frame_step(struct frame *frame, const struct frame_rule *rule,
			struct snapshot *snapshot);
