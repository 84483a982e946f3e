// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/disasm/prologue.h"

static u64 saved_registers(const struct isa *isa)
{
	return isa->preserved | (isa_has_link(isa) ? REGISTER_BIT(isa->link) : 0);
}

static bool is_frame_slot(const struct isa *isa, const struct register_effect *effect,
			  u64 registers)
{
	return (effect->base == isa->sp || effect->base == isa->fp) && effect->reg != NO_REGISTER &&
	       (registers & REGISTER_BIT(effect->reg));
}

struct entry_state {
	u64 unsaved; /* registers that still hold the caller's values */
	bool has_called;
	bool has_frame_pointer;
};

static bool effect_builds(const struct isa *isa, const struct register_effect *effect,
			  struct entry_state *state)
{
	if (effect->kind == EFFECT_STORE && is_frame_slot(isa, effect, state->unsaved) &&
	    (effect->base == isa->sp || state->has_frame_pointer)) {
		state->unsaved &= ~REGISTER_BIT(effect->reg);
		return true;
	}
	if (effect->kind != EFFECT_MOVE || effect->base != isa->sp || state->has_called)
		return false;
	if (effect->reg == isa->fp && !state->has_frame_pointer &&
	    (!effect->offset || isa_has_link(isa)))
		return state->has_frame_pointer = true;
	return effect->reg == isa->sp && effect->offset < 0;
}

static void prologue_mark(const struct isa *isa, struct disasm_insn *insns, u32 count)
{
	struct entry_state state = { .unsaved = saved_registers(isa) };

	for (struct disasm_insn *insn = insns; insn < insns + count; insn++) {
		bool builds = (insn->traits & INSN_GUARDS_ENTRY) && !state.has_called;

		if (insn->phase == PHASE_EPILOGUE)
			continue;
		for (u8 i = 0; i < insn->does.effect_count; i++)
			builds |= effect_builds(isa, &insn->does.effects[i], &state);
		if (builds)
			insn->phase = PHASE_PROLOGUE;
		state.has_called |= insn->does.flow == FLOW_CALL;
	}
}

static bool insn_drops_frame(const struct isa *isa, const struct disasm_insn *insn)
{
	for (u8 i = 0; i < insn->does.effect_count; i++) {
		const struct register_effect *effect = &insn->does.effects[i];

		if (effect->kind == EFFECT_LOAD && is_frame_slot(isa, effect, saved_registers(isa)))
			return true;
		if (effect->kind == EFFECT_MOVE && effect->reg == isa->sp &&
		    (effect->base != isa->sp || effect->offset > 0))
			return true;
	}
	return insn->traits & INSN_GUARDS_EXIT;
}

/* Goes back from a return, or from a jump that may be a tail call, to the last call or branch. */
static void epilogue_mark(const struct isa *isa, struct disasm_insn *insns, u32 exit)
{
	u64 restored = 0;

	for (u32 i = exit; i-- && insns[i].does.flow == FLOW_NEXT;) {
		const struct instruction *does = &insns[i].does;
		u64 loaded = 0;

		for (u8 j = 0; j < does->effect_count; j++)
			if (does->effects[j].kind == EFFECT_LOAD &&
			    does->effects[j].reg != NO_REGISTER)
				loaded |= REGISTER_BIT(does->effects[j].reg);
		if (!(loaded & restored) && insn_drops_frame(isa, &insns[i]))
			insns[i].phase = PHASE_EPILOGUE;
		restored |= loaded;
	}
}

static bool moves_stack(const struct isa *isa, const struct instruction *does)
{
	for (u8 i = 0; i < does->effect_count; i++)
		if (does->effects[i].kind == EFFECT_MOVE && does->effects[i].reg == isa->sp)
			return true;
	return false;
}

/* A jump elsewhere is a tail call if the frame was dropped; else it goes to cold code. */
static bool is_tail_call(const struct isa *isa, const struct disasm_insn *insns, u32 count, u32 at)
{
	const struct instruction *does = &insns[at].does;

	if (does->flow != FLOW_SWITCH && does->flow != FLOW_JUMP)
		return false;
	if (does->target >= insns[0].addr && does->target <= insns[count - 1].addr)
		return false;
	for (u32 i = at; i-- && insns[i].does.flow == FLOW_NEXT;)
		if (moves_stack(isa, &insns[i].does))
			return insn_drops_frame(isa, &insns[i]);
	return false;
}

void prologue_and_epilogues_mark(const struct isa *isa, struct disasm_insn *insns, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		bool leaves = insns[i].does.flow == FLOW_LEAVE;

		if (leaves || is_tail_call(isa, insns, count, i))
			epilogue_mark(isa, insns, i);
		if (leaves && !insns[i].slot_addr)
			insns[i].phase = PHASE_EPILOGUE;
	}
	prologue_mark(isa, insns, count);
}
