// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/rule.h"

#include "unwind/expression.h"

static enum step_result load(const struct unwind_frame *frame, struct snapshot *snapshot, u64 addr,
			     u64 *value)
{
	return snapshot_read(snapshot, addr, frame->isa->word_size, value) ? STEP_OK :
									     STEP_NOT_COPIED;
}

static enum step_result recover(const struct register_rule *how, const struct unwind_frame *frame,
				u64 cfa, struct snapshot *snapshot, u64 *value)
{
	enum step_result result;

	switch ((enum register_rule_kind)how->kind) {
	case REGISTER_SAVED:
	case REGISTER_IN_RED_ZONE:
		return load(frame, snapshot, cfa + (u64)how->offset, value);
	case REGISTER_IS_CFA:
		*value = cfa + (u64)how->offset;
		return STEP_OK;
	case REGISTER_IN_REGISTER:
	case REGISTER_LOADED:
		if (!frame_read(frame, how->base, value))
			break;
		*value += (u64)how->offset;
		return how->kind == REGISTER_LOADED ? load(frame, snapshot, *value, value) :
						      STEP_OK;
	case REGISTER_IS_EXPRESSION:
	case REGISTER_AT_EXPRESSION:
		result = expression_run(how->ops, how->op_count, frame, cfa, snapshot, value);
		if (result || how->kind == REGISTER_IS_EXPRESSION)
			return result;
		return load(frame, snapshot, *value, value);
	case REGISTER_LOST:
		break;
	}
	return STEP_NO_RULE;
}

/*
 * On arm64, a step by frame pointer does not tell the size of the callee's frame, so the stack
 * pointer is only a lower bound. This frame's own frame pointer then gives its CFA.
 */
static enum step_result cfa_from_frame_record(const struct unwind_frame *frame,
					      const struct frame_rule *rule, u64 *cfa)
{
	const struct isa *isa = frame->isa;
	int fp = rule_find(rule, isa->fp), link = rule_find(rule, isa->link);

	if (fp < 0 || link < 0 || !(rule->flags & RULE_IS_PLAIN) ||
	    rule->registers[link].offset != (s64)rule->registers[fp].offset + isa->word_size ||
	    !frame_read(frame, isa->fp, cfa))
		return STEP_NO_RULE;
	*cfa -= (u64)rule->registers[fp].offset;
	return *cfa - (u64)rule->cfa.offset >= frame->registers[isa->sp] ? STEP_OK : STEP_NO_RULE;
}

static enum step_result find_cfa(const struct unwind_frame *frame, const struct frame_rule *rule,
				 struct snapshot *snapshot, u64 *cfa)
{
	enum step_result result;

	if (frame->sp_is_floor && rule->cfa.base == frame->isa->sp)
		return cfa_from_frame_record(frame, rule, cfa);
	result = recover(&rule->cfa, frame, 0, snapshot, cfa);
	if (!result && rule->cfa.kind == REGISTER_LOADED)
		*cfa += (u64)rule->cfa_addend;
	return result;
}

/* Compilers do not say when an epilogue has popped a register, and no snapshot has its old slot. */
static bool was_popped(const struct register_rule *how, const struct unwind_frame *frame,
		       const struct snapshot *snapshot)
{
	return frame->interrupted && how->kind != REGISTER_IN_RED_ZONE &&
	       how->kind != REGISTER_LOADED && how->reg != frame->isa->pc &&
	       snapshot->missed_addr < frame->registers[frame->isa->sp];
}

static enum step_result restore(struct unwind_frame *frame, const struct frame_rule *rule,
				struct snapshot *snapshot)
{
	const struct unwind_frame callee = *frame;
	enum step_result result;
	u64 cfa, value;

	result = find_cfa(&callee, rule, snapshot, &cfa);
	if (result)
		return result;
	frame_set(frame, frame->isa->sp, cfa);
	for (const struct register_rule *how = rule->registers; how < rule->registers + rule->count;
	     how++) {
		result = recover(how, &callee, cfa, snapshot, &value);
		if (!result)
			frame_set(frame, how->reg, value);
		else if (result == STEP_NOT_COPIED && was_popped(how, &callee, snapshot))
			continue;
		else if (how->reg == rule->return_register || how->reg == frame->isa->sp)
			return result;
		else
			frame->known &= ~REGISTER_BIT(how->reg);
	}
	return STEP_OK;
}

/* Nearly every frame: a plain rule, and all from the stack pointer to the CFA in one extent. */
static bool restore_plainly(struct unwind_frame *frame, const struct frame_rule *rule,
			    const struct stack_extent *extent)
{
	u64 sp = frame->registers[frame->isa->sp], known = frame->known, cfa;
	const u8 *top;

	if (!(rule->flags & RULE_IS_PLAIN) || frame->interrupted || frame->sp_is_floor ||
	    frame->isa->word_size != sizeof(u64) || !frame_read(frame, rule->cfa.base, &cfa))
		return false;
	cfa += (u64)rule->cfa.offset;
	if (sp < extent->addr || cfa <= sp || cfa - extent->addr > extent->size ||
	    cfa - sp < (u64)rule->saved_size)
		return false;
	top = extent->bytes + (cfa - extent->addr);
	for (size_t i = 0, count = rule->count; i < count; i++) {
		const struct register_rule *how = &rule->registers[i];

		memcpy(&frame->registers[how->reg], top + how->offset, sizeof(u64));
		known |= REGISTER_BIT(how->reg);
	}
	frame->known = known;
	frame->registers[frame->isa->sp] = cfa;
	return true;
}

void rule_mark_plain(struct frame_rule *rule)
{
	s32 lowest = 0;

	if (rule->kind >= RULE_ROOT || rule->kind == RULE_SIGNAL ||
	    rule->cfa.kind != REGISTER_IN_REGISTER)
		return;
	for (u8 i = 0; i < rule->count; i++) {
		const struct register_rule *how = &rule->registers[i];

		if (how->kind != REGISTER_SAVED || how->offset > -(s32)sizeof(u64) ||
		    how->offset == INT32_MIN)
			return;
		lowest = MIN(lowest, how->offset);
	}
	rule->flags |= RULE_IS_PLAIN;
	rule->saved_size = -lowest;
}

enum step_result rule_apply(const struct frame_rule *rule, struct unwind_frame *frame,
			    struct snapshot *snapshot)
{
	const struct isa *isa = frame->isa;

	if (!restore_plainly(frame, rule, &snapshot->current)) {
		enum step_result result = restore(frame, rule, snapshot);

		if (result)
			return result;
	}
	if (!frame_read(frame, rule->return_register, &frame->registers[isa->pc]))
		return STEP_NO_RULE;
	frame->sp_is_floor = false;
	frame->interrupted = rule->kind == RULE_SIGNAL;
	/* The call overwrote the caller's link register. */
	if (isa_has_link(isa) && !frame->interrupted)
		frame->known &= ~REGISTER_BIT(isa->link);
	return STEP_OK;
}
