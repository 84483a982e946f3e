/* SPDX-License-Identifier: GPL-2.0-only */
/* One disassembled instruction: its text, and the traits by which annotation blames it. */
#pragma once

#include "unwind/isa.h"

enum insn_trait {
	INSN_IS_UNKNOWN = 1 << 0, /* to Capstone; the text is its bytes */
	INSN_IS_PADDING = 1 << 1,
	INSN_USES_MEMORY = 1 << 2,
	INSN_USES_FRAME = 1 << 3, /* memory at the stack or frame pointer */
	INSN_IS_SLOW = 1 << 4,	  /* a division, a fence, a system call */
	INSN_REPEATS = 1 << 5,	  /* a rep prefix: it can be interrupted in its middle */
	INSN_COMPARES = 1 << 6,
	INSN_GUARDS_ENTRY = 1 << 7, /* a landing pad, or it signs the return address */
	INSN_GUARDS_EXIT = 1 << 8,
};

enum frame_phase {
	PHASE_BODY,
	PHASE_PROLOGUE,
	PHASE_EPILOGUE,
	PHASE_COUNT,
};

struct disasm_insn {
	u64 addr;
	const u8 *bytes;
	const char *text;
	u64 slot_addr; /* of a call or jump through a fixed address in memory; or 0 */
	struct instruction does;
	u16 traits; /* enum insn_trait */
	u8 phase;   /* enum frame_phase */
};

static inline bool insn_runs_on(const struct disasm_insn *insn)
{
	u8 flow = insn->does.flow;

	return flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH;
}

static inline bool insn_ends_block(const struct disasm_insn *insn)
{
	return insn->does.flow != FLOW_NEXT && insn->does.flow != FLOW_CALL;
}
