// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/walk_program.h"

#include <string.h>

void walk_begin(struct walk_program *program, u16 tag, u32 max_output)
{
	*program = (struct walk_program){ .tag = tag, .max_output = max_output };
}

static void append(struct walk_program *program, enum blip_walk_op op, struct walk_register reg,
		   struct walk_operand operand, struct walk_label to)
{
	g_assert(program->length < BLIP_WALK_MAX_INSTRUCTIONS);
	program->instructions[program->length++] = (struct blip_walk_instruction){
		.op = op,
		.reg = reg.number,
		.base = operand.base.number,
		.target = to.number,
		.value = operand.value,
	};
}

void walk_finish(struct walk_program *program)
{
	walk_stop(program);
	for (u32 i = 0; i < program->length; i++) {
		u32 *target = &program->instructions[i].target;

		*target = program->places[*target];
		g_assert(*target < program->length);
	}
}

struct walk_register walk_register_new(struct walk_program *program)
{
	g_assert(program->register_count + 1 < BLIP_WALK_REGISTERS);
	return (struct walk_register){ ++program->register_count };
}

struct walk_label walk_label_new(struct walk_program *program)
{
	g_assert(program->label_count + 1 < G_N_ELEMENTS(program->places));
	program->places[++program->label_count] = G_MAXUINT32;
	return (struct walk_label){ program->label_count };
}

void walk_place(struct walk_program *program, struct walk_label label)
{
	/* To a read, the target 0 means none. */
	if (!program->length)
		walk_branch(program, (struct walk_register){}, BLIP_WALK_JUMP_IF_NOT_EQUAL,
			    walk_constant(0), WALK_OR_END);
	program->places[label.number] = program->length;
}

void walk_set(struct walk_program *program, struct walk_register reg, enum blip_walk_op op,
	      struct walk_operand operand)
{
	append(program, op, reg, operand, WALK_OR_END);
}

void walk_branch(struct walk_program *program, struct walk_register reg, enum blip_walk_op op,
		 struct walk_operand operand, struct walk_label to)
{
	append(program, op, reg, operand, to);
}

void walk_jump(struct walk_program *program, struct walk_label to)
{
	append(program, BLIP_WALK_JUMP_IF_EQUAL, (struct walk_register){}, walk_constant(0), to);
}

void walk_load(struct walk_program *program, struct walk_register reg, struct walk_operand addr,
	       u8 size, struct walk_label on_fault)
{
	append(program, BLIP_WALK_LOAD, reg, addr, on_fault);
	program->instructions[program->length - 1].size = size;
}

void walk_copy(struct walk_program *program, struct walk_operand addr, struct walk_register size,
	       struct walk_label on_fault)
{
	append(program, BLIP_WALK_COPY, size, addr, on_fault);
}

void walk_hash(struct walk_program *program, struct walk_register reg, struct walk_operand addr,
	       struct walk_label on_fault)
{
	append(program, BLIP_WALK_HASH, reg, addr, on_fault);
}

void walk_emit(struct walk_program *program, struct walk_operand word)
{
	append(program, BLIP_WALK_EMIT, (struct walk_register){}, word, WALK_OR_END);
}

void walk_remember(struct walk_program *program, struct walk_register reg,
		   struct walk_operand operand)
{
	append(program, BLIP_WALK_REMEMBER, reg, operand, WALK_OR_END);
}

void walk_note(struct walk_program *program, struct walk_operand name, struct walk_register value)
{
	append(program, BLIP_WALK_NOTE, value, name, WALK_OR_END);
}

void walk_stop(struct walk_program *program)
{
	append(program, BLIP_WALK_STOP, (struct walk_register){}, walk_constant(0), WALK_OR_END);
}

bool walk_output_get(const struct sample_stack *stack, struct walk_output *output)
{
	struct blip_walk_output header;

	if (!stack->walked_count)
		return false;
	memcpy(&header, stack->walked, sizeof(header));
	*output = (struct walk_output){
		.words = stack->walked + 1,
		.count = stack->walked_count - 1,
		.tag = header.tag,
		.end = header.end,
	};
	return true;
}
