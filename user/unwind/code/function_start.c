// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/code/function_start.h"

#include <string.h>

#define MAX_STRAIGHT_SIZE 512

/* Decodes up to an address from some way before it. x86 falls into step within a few bytes. */
struct sweep {
	const struct code_span *code;
	u64 addr;
	struct function_start run; /* of the code that runs on into @addr; 0 if it is not known */
	bool has_moved_sp;	   /* since then */
};

static struct sweep sweep_before(const struct code_span *code, u64 pc, u64 reach)
{
	bool is_first = pc - code->addr <= reach;
	u64 addr = is_first ? code->addr : pc - reach;

	return (struct sweep){ code, addr, { is_first ? addr : 0 } };
}

static bool moves_sp(const struct isa *isa, const struct instruction *instruction, bool *is_down)
{
	*is_down = false;
	for (u8 i = 0; i < instruction->effect_count; i++) {
		const struct register_effect *effect = &instruction->effects[i];

		*is_down |= effect->kind == EFFECT_MOVE && effect->reg == isa->sp &&
			    effect->base == isa->sp && effect->offset < 0;
	}
	return instruction_writes(instruction, isa->sp);
}

/* Linkers fill that room with zeros, which x86 would decode together with what follows. */
static bool is_between_sections(const struct sweep *sweep)
{
	const u8 *byte = code_at(sweep->code, sweep->addr, 1);

	return !isa_has_link(sweep->code->isa) && sweep->addr == sweep->run.addr && byte && !*byte;
}

/* True if the instruction is the first of a prologue. */
static bool sweep_step(struct sweep *sweep)
{
	const struct isa *isa = sweep->code->isa;
	bool is_first = !sweep->has_moved_sp, is_down;
	struct instruction at;

	if (is_between_sections(sweep) || !isa->decode(sweep->code, sweep->addr, &at))
		at = (struct instruction){ .size = isa_has_link(isa) ? 4 : 1, .flow = FLOW_STOP };
	sweep->addr += at.size;
	if (at.flow == FLOW_NEXT || at.flow == FLOW_BRANCH) {
		sweep->has_moved_sp |= moves_sp(isa, &at, &is_down);
		return is_first && is_down && sweep->run.addr;
	}
	sweep->run = (struct function_start){ sweep->addr, at.flow == FLOW_CALL };
	sweep->has_moved_sp = false;
	return false;
}

size_t function_starts_find(const struct code_span *code, u64 pc, u64 reach,
			    struct function_start starts[MAX_FUNCTION_STARTS])
{
	struct sweep sweep = sweep_before(code, pc, reach);
	bool is_in_step = false;
	size_t count = 0;

	/* The prologue may still be ahead of @pc. */
	while (sweep.addr <= pc || (sweep.run.addr <= pc && !sweep.has_moved_sp &&
				    sweep.addr - pc < MAX_STRAIGHT_SIZE)) {
		is_in_step |= sweep.addr == pc;
		if (!sweep_step(&sweep))
			continue;
		memmove(starts + 1, starts, (MAX_FUNCTION_STARTS - 1) * sizeof(*starts));
		starts[0] = sweep.run;
		count++;
	}
	return is_in_step ? MIN(count, MAX_FUNCTION_STARTS) : 0;
}

u64 straight_function_start(const struct code_span *code, u64 pc)
{
	struct sweep sweep = sweep_before(code, pc, MAX_STRAIGHT_SIZE);
	struct instruction at = { .flow = FLOW_NEXT };

	for (u64 addr = pc; at.flow == FLOW_NEXT; addr += at.size)
		if (addr - pc > MAX_STRAIGHT_SIZE || !code->isa->decode(code, addr, &at))
			return 0;
	if (at.flow != FLOW_LEAVE && at.flow != FLOW_SWITCH)
		return 0;
	while (sweep.addr < pc)
		sweep_step(&sweep);
	return sweep.addr == pc ? sweep.run.addr : 0;
}

u64 run_start_before_call(const struct code_span *code, u64 return_addr)
{
	struct sweep sweep = sweep_before(code, return_addr, MAX_STRAIGHT_SIZE);
	struct function_start run = {};

	while (sweep.addr < return_addr) {
		run = sweep.run;
		sweep_step(&sweep);
	}
	return sweep.run.addr == return_addr && sweep.run.may_be_inside ? run.addr : 0;
}
