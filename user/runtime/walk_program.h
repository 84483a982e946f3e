/* SPDX-License-Identifier: GPL-2.0-only */
/* Assembles the walks that the module runs in a sample, and reads their output: see blip/abi.h. */
#pragma once

#include <blip/abi.h>

#include "capture/types/record.h"

struct walk_program {
	u16 tag;
	u32 max_output; /* bytes */
	u32 length;
	struct blip_walk_instruction instructions[BLIP_WALK_MAX_INSTRUCTIONS];

	u32 register_count;
	u32 label_count;
	u32 places[BLIP_WALK_MAX_INSTRUCTIONS]; /* by label */
};

struct walk_register {
	u8 number;
};

struct walk_label {
	u32 number;
};

/* A register plus a constant. */
struct walk_operand {
	struct walk_register base;
	u64 value;
};

/* For a read whose failure ends the walk. */
#define WALK_OR_END ((struct walk_label){})

static inline struct walk_operand walk_constant(u64 value)
{
	return (struct walk_operand){ .value = value };
}

static inline struct walk_operand walk_plus(struct walk_register base, s64 offset)
{
	return (struct walk_operand){ base, offset };
}

static inline struct walk_operand walk_value(struct walk_register reg)
{
	return walk_plus(reg, 0);
}

/* Running out of registers or instructions is a fault of the caller's, and aborts. */
void walk_begin(struct walk_program *program, u16 tag, u32 max_output);
/* Appends a STOP, and points the jumps at their labels. */
void walk_finish(struct walk_program *program);

/* It starts as 0. */
struct walk_register walk_register_new(struct walk_program *program);
struct walk_label walk_label_new(struct walk_program *program);
/* Puts @label at the next instruction. */
void walk_place(struct walk_program *program, struct walk_label label);

/* For the operations from BLIP_WALK_MOVE to BLIP_WALK_THREAD_ID, and BLIP_WALK_RECALL. */
void walk_set(struct walk_program *program, struct walk_register reg, enum blip_walk_op op,
	      struct walk_operand operand);
/* For each BLIP_WALK_JUMP_IF_*. */
void walk_branch(struct walk_program *program, struct walk_register reg, enum blip_walk_op op,
		 struct walk_operand operand, struct walk_label to);
void walk_jump(struct walk_program *program, struct walk_label to);
void walk_load(struct walk_program *program, struct walk_register reg, struct walk_operand addr,
	       u8 size, struct walk_label on_fault);
void walk_copy(struct walk_program *program, struct walk_operand addr, struct walk_register size,
	       struct walk_label on_fault);
/* @reg has the size before, and the hash after. */
void walk_hash(struct walk_program *program, struct walk_register reg, struct walk_operand addr,
	       struct walk_label on_fault);
void walk_emit(struct walk_program *program, struct walk_operand word);
void walk_remember(struct walk_program *program, struct walk_register reg,
		   struct walk_operand operand);
void walk_note(struct walk_program *program, struct walk_operand name, struct walk_register value);
void walk_stop(struct walk_program *program);

/* What a walk has appended. All of it is the process's to choose. */
struct walk_output {
	const u64 *words;
	u32 count;
	u16 tag;
	enum blip_walk_end end;
};

/* False if no walk ran for @stack. Its first walked word is a struct blip_walk_output. */
bool walk_output_get(const struct sample_stack *stack, struct walk_output *output);
