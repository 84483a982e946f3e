/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

/* Holds the disassembler, which is opened on first use. Zero it to start. */
struct decoder {
	size_t handle;
	struct cs_insn *decoded;
};

void decoder_deinit(struct decoder *decoder);

/* One executable segment, at its ELF address. */
struct code {
	const struct isa *isa;
	struct decoder *decoder;
	const u8 *bytes;
	u64 addr;
	u64 size;
};

/* NULL unless all @size bytes are there. */
static inline const u8 *code_at(const struct code *code, u64 addr, u64 size)
{
	u64 offset = addr - code->addr;

	return offset < code->size && size <= code->size - offset ? code->bytes + offset : NULL;
}

/* What stands before a supposed return address. */
enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_INDIRECT,
	CALL_UNSEEN, /* executable memory whose bytes are not at hand */
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,   /* of @target, or of anything if that is 0 */
	FLOW_JUMP,   /* to @target */
	FLOW_BRANCH, /* to @target or on */
	FLOW_SWITCH, /* an indirect jump, which may stay in the function */
	FLOW_LEAVE,  /* a return, or a jump that is surely a tail call */
	FLOW_STOP,
};

enum effect_kind {
	EFFECT_MOVE,  /* reg = base + offset */
	EFFECT_LOAD,  /* reg = memory[base + offset] */
	EFFECT_STORE, /* memory[base + offset] = reg */
};

#define NO_REGISTER 0xff

struct effect {
	u8 kind; /* enum effect_kind */
	u8 reg;	 /* a store may have NO_REGISTER */
	u8 base;
	s32 offset;
};

/* As much of an instruction as bears on the stack frame. */
struct instruction {
	u64 target;
	u64 clobbered; /* registers that hold something unknown after the effects */
	struct effect effects[3];
	u8 effect_count;
	u8 size;
	u8 flow;	    /* enum flow */
	u8 return_register; /* of FLOW_LEAVE, where there is a link register */
	bool may_open;	    /* padding, or typical of the start of a function */
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, u8 reg,
				   u8 base, s32 offset)
{
	instruction->effects[instruction->effect_count++] =
		(struct effect){ .kind = kind, .reg = reg, .base = base, .offset = offset };
}
