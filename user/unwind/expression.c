// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_STEPS 1000
#define BRANCH_SIZE 3

struct machine {
	const struct unwind_frame *frame;
	struct snapshot *snapshot;
	u64 cfa;
	u64 stack[MAX_DEPTH];
	size_t depth;
	enum step_result result; /* keeps the first failure */
};

static u64 give_up(struct machine *machine, enum step_result result)
{
	if (!machine->result)
		machine->result = result;
	return 0;
}

static bool is_narrow(const struct machine *machine)
{
	return machine->frame->isa->word_size == sizeof(u32);
}

static s64 as_signed(const struct machine *machine, u64 value)
{
	return is_narrow(machine) ? (s32)value : (s64)value;
}

static void push(struct machine *machine, u64 value)
{
	if (machine->depth == MAX_DEPTH)
		give_up(machine, STEP_NO_RULE);
	else
		machine->stack[machine->depth++] = is_narrow(machine) ? (u32)value : value;
}

static u64 pick(struct machine *machine, u64 below_top)
{
	if (below_top >= machine->depth)
		return give_up(machine, STEP_NO_RULE);
	return machine->stack[machine->depth - 1 - below_top];
}

static u64 pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : give_up(machine, STEP_NO_RULE);
}

static u64 read_register(struct machine *machine, u64 reg)
{
	u64 value;

	return frame_read(machine->frame, reg, &value) ? value : give_up(machine, STEP_NO_RULE);
}

static u64 read_memory(struct machine *machine, u64 addr, u64 size)
{
	u64 value;

	if (!size || size > sizeof(value))
		return give_up(machine, STEP_NO_RULE);
	if (!snapshot_read(machine->snapshot, addr, size, &value))
		return give_up(machine, STEP_NOT_COPIED);
	return value;
}

/* Moves the top entry under the @count - 1 below it. */
static void sink_top(struct machine *machine, size_t count)
{
	u64 top = pick(machine, 0), *lowest;

	pick(machine, count - 1);
	if (machine->result)
		return;
	lowest = machine->stack + machine->depth - count;
	memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
	*lowest = top;
}

static u64 divide(struct machine *machine, s64 a, s64 b)
{
	if (!b)
		return give_up(machine, STEP_NO_RULE);
	return b == -1 ? 0 - (u64)a : (u64)(a / b);
}

static u64 combine(struct machine *machine, u8 atom)
{
	u64 b = pop(machine), a = pop(machine);
	s64 signed_a = as_signed(machine, a), signed_b = as_signed(machine, b);

	switch (atom) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		return divide(machine, signed_a, signed_b);
	case DW_OP_mod:
		return b ? a % b : give_up(machine, STEP_NO_RULE);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (u64)(signed_a >> MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		return give_up(machine, STEP_NO_RULE);
	}
}

/* The result of an operation that pushes one value. */
static u64 produce(struct machine *machine, const Dwarf_Op *op)
{
	u64 value;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return op->atom - DW_OP_lit0;
	case DW_OP_addr:
	case DW_OP_const1u ... DW_OP_consts:
		return op->number;
	case DW_OP_reg0 ... DW_OP_reg31:
		return read_register(machine, op->atom - DW_OP_reg0);
	case DW_OP_regx:
		return read_register(machine, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(machine, op->atom - DW_OP_breg0) + op->number;
	case DW_OP_bregx:
		return read_register(machine, op->number) + op->number2;
	case DW_OP_call_frame_cfa:
		return machine->cfa;
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, op->number);
	case DW_OP_deref:
		return read_memory(machine, pop(machine), machine->frame->isa->word_size);
	case DW_OP_deref_size:
		return read_memory(machine, pop(machine), op->number);
	case DW_OP_plus_uconst:
		return pop(machine) + op->number;
	case DW_OP_neg:
		return 0 - pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_abs:
		value = pop(machine);
		return as_signed(machine, value) < 0 ? 0 - value : value;
	default:
		return combine(machine, op->atom);
	}
}

/* The index of a branch's target; past the last operation, it ends the expression. */
static size_t branch_target(struct machine *machine, const Dwarf_Op *ops, size_t count, size_t from)
{
	u64 offset = ops[from].offset + BRANCH_SIZE + (u64)(gint16)ops[from].number;

	for (size_t i = 0; i < count; i++)
		if (ops[i].offset == offset && ops[i].atom != DW_OP_call_frame_cfa)
			return i;
	if ((s64)offset <= (s64)ops[count - 1].offset)
		give_up(machine, STEP_NO_RULE);
	return count;
}

/* Returns the index of the next operation. */
static size_t execute(struct machine *machine, const Dwarf_Op *ops, size_t count, size_t index)
{
	switch (ops[index].atom) {
	case DW_OP_bra:
		return pop(machine) ? branch_target(machine, ops, count, index) : index + 1;
	case DW_OP_skip:
		return branch_target(machine, ops, count, index);
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
		sink_top(machine, 2);
		break;
	case DW_OP_rot:
		sink_top(machine, 3);
		break;
	case DW_OP_nop:
		break;
	default:
		push(machine, produce(machine, &ops[index]));
	}
	return index + 1;
}

enum step_result expression_run(const Dwarf_Op *ops, size_t count, const struct unwind_frame *frame,
				u64 cfa, struct snapshot *snapshot, u64 *value)
{
	struct machine machine = { .frame = frame, .snapshot = snapshot, .cfa = cfa };

	for (size_t index = 0, steps = 0; index < count && !machine.result; steps++) {
		if (steps == MAX_STEPS)
			return STEP_NO_RULE;
		index = execute(&machine, ops, count, index);
	}
	*value = pop(&machine);
	return machine.result;
}
