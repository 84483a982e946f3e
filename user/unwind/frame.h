/* SPDX-License-Identifier: GPL-2.0-only */
/* The registers of one call frame, as far as the unwinder has recovered them. */
#pragma once

#include "unwind/isa.h"
#include "unwind/snapshot.h"

/* An address further than this above a cut is taken to be on another stack. */
#define MAX_FRAME_SIZE (64 * MIB)

struct unwind_frame {
	const struct isa *isa;
	u64 known; /* a bit for each register */
	u64 registers[ISA_MAX_REGISTERS];
	bool interrupted; /* the program counter is exact, and not a return address */
	bool sp_is_floor; /* the stack pointer may be higher than it says */
};

/* The result of an attempt to recover one register of the caller, or all of them. */
enum step_result {
	STEP_OK,
	STEP_NOT_COPIED, /* the snapshot lacks the word at its missed_addr */
	STEP_NO_RULE,	 /* an unknown register, or an expression that is not valid */
};

static inline bool frame_read(const struct unwind_frame *frame, u64 reg, u64 *value)
{
	if (reg >= ISA_MAX_REGISTERS || !(frame->known & REGISTER_BIT(reg)))
		return false;
	*value = frame->registers[reg];
	return true;
}

static inline void frame_set(struct unwind_frame *frame, u8 reg, u64 value)
{
	frame->registers[reg] = value;
	frame->known |= REGISTER_BIT(reg);
}
