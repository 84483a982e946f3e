// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/frame.h"

#include "unwind/expression.h"

static enum outcome load(const struct frame *frame, struct snapshot *snapshot, u64 addr, u64 *value)
{
	return snapshot_read(snapshot, addr, frame->isa->word_size, value) ? OUTCOME_OK :
									     OUTCOME_NO_MEMORY;
}

static enum outcome follow(const struct register_rule *register_rule, const struct frame *frame,
			   u64 cfa, struct snapshot *snapshot, u64 *value)
{
	enum outcome outcome;

	switch ((enum register_rule_kind)register_rule->kind) {
	case REGISTER_SAVED:
	case REGISTER_IN_RED_ZONE:
		return load(frame, snapshot, cfa + (u64)register_rule->offset, value);
	case REGISTER_IS_CFA:
		*value = cfa + (u64)register_rule->offset;
		return OUTCOME_OK;
	case REGISTER_IN_REGISTER:
	case REGISTER_LOADED:
		if (!frame_get(frame, register_rule->base, value))
			break;
		*value += (u64)register_rule->offset;
		return register_rule->kind == REGISTER_LOADED ?
			       load(frame, snapshot, *value, value) :
			       OUTCOME_OK;
	case REGISTER_IS_EXPRESSION:
	case REGISTER_AT_EXPRESSION:
		outcome = expression_run(register_rule->ops, register_rule->op_count, frame, cfa,
					 snapshot, value);
		if (outcome || register_rule->kind == REGISTER_IS_EXPRESSION)
			return outcome;
		return load(frame, snapshot, *value, value);
	case REGISTER_LOST:
		break;
	}
	return OUTCOME_NO_RULE;
}

/*
 * Where the callee was left by its frame pointer, the size of its frame is not known on arm64. The
 * caller's own frame pointer then shows where its frame is.
 */
static enum outcome cfa_from_frame_record(const struct frame *frame, const struct frame_rule *rule,
					  u64 *cfa)
{
	const struct isa *isa = frame->isa;
	int fp = rule_find(rule, isa->fp), link = rule_find(rule, isa->link);

	if (fp < 0 || link < 0 || !(rule->flags & RULE_IS_PLAIN) ||
	    rule->register_rules[link].offset !=
		    (s64)rule->register_rules[fp].offset + isa->word_size ||
	    !frame_get(frame, isa->fp, cfa))
		return OUTCOME_NO_RULE;
	*cfa -= (u64)rule->register_rules[fp].offset;
	return *cfa - (u64)rule->cfa.offset >= frame->registers[isa->sp] ? OUTCOME_OK :
									   OUTCOME_NO_RULE;
}

static enum outcome find_cfa(const struct frame *frame, const struct frame_rule *rule,
			     struct snapshot *snapshot, u64 *cfa)
{
	enum outcome outcome;

	if (frame->sp_is_floor && rule->cfa.base == frame->isa->sp)
		return cfa_from_frame_record(frame, rule, cfa);
	outcome = follow(&rule->cfa, frame, 0, snapshot, cfa);
	if (!outcome && rule->cfa.kind == REGISTER_LOADED)
		*cfa += (u64)rule->cfa_addend;
	return outcome;
}

/* Compilers do not say when an epilogue has popped a register, and no snapshot has its old slot. */
static bool was_popped(const struct register_rule *register_rule, const struct frame *frame,
		       const struct snapshot *snapshot)
{
	return frame->interrupted && register_rule->kind != REGISTER_IN_RED_ZONE &&
	       register_rule->reg != frame->isa->pc &&
	       snapshot->missed_addr < frame->registers[frame->isa->sp];
}

static enum outcome restore(struct frame *frame, const struct frame_rule *rule,
			    struct snapshot *snapshot)
{
	const struct frame callee = *frame;
	enum outcome outcome;
	u64 cfa, value;

	outcome = find_cfa(&callee, rule, snapshot, &cfa);
	if (outcome)
		return outcome;
	frame_set(frame, frame->isa->sp, cfa);
	for (const struct register_rule *register_rule = rule->register_rules;
	     register_rule < rule->register_rules + rule->count; register_rule++) {
		outcome = follow(register_rule, &callee, cfa, snapshot, &value);
		if (!outcome)
			frame_set(frame, register_rule->reg, value);
		else if (outcome == OUTCOME_NO_MEMORY &&
			 was_popped(register_rule, &callee, snapshot))
			continue;
		else if (register_rule->reg == rule->return_register ||
			 register_rule->reg == frame->isa->sp)
			return outcome;
		else
			frame->known &= ~REGISTER_BIT(register_rule->reg);
	}
	return OUTCOME_OK;
}

/* Nearly every frame: a plain rule, and all from the stack pointer to the CFA in one extent. */
static bool restore_plainly(struct frame *frame, const struct frame_rule *rule,
			    const struct stack_extent *extent)
{
	u64 sp = frame->registers[frame->isa->sp], known = frame->known, cfa;
	const u8 *top;

	if (!(rule->flags & RULE_IS_PLAIN) || frame->interrupted || frame->sp_is_floor ||
	    frame->isa->word_size != sizeof(u64) || !frame_get(frame, rule->cfa.base, &cfa))
		return false;
	cfa += (u64)rule->cfa.offset;
	if (sp < extent->addr || cfa <= sp || cfa - extent->addr > extent->size ||
	    cfa - sp < (u64)rule->saved_size)
		return false;
	top = extent->bytes + (cfa - extent->addr);
	for (size_t i = 0, count = rule->count; i < count; i++) {
		const struct register_rule *register_rule = &rule->register_rules[i];

		memcpy(&frame->registers[register_rule->reg], top + register_rule->offset,
		       sizeof(u64));
		known |= REGISTER_BIT(register_rule->reg);
	}
	frame->known = known;
	frame->registers[frame->isa->sp] = cfa;
	return true;
}

enum outcome frame_step(struct frame *frame, const struct frame_rule *rule,
			struct snapshot *snapshot)
{
	const struct isa *isa = frame->isa;

	if (!restore_plainly(frame, rule, &snapshot->current)) {
		enum outcome outcome = restore(frame, rule, snapshot);

		if (outcome)
			return outcome;
	}
	if (!frame_get(frame, rule->return_register, &frame->registers[isa->pc]))
		return OUTCOME_NO_RULE;
	frame->sp_is_floor = false;
	frame->interrupted = rule->kind == RULE_SIGNAL;
	/* The call overwrote the caller's link register. */
	if (isa_has_link(isa) && !frame->interrupted)
		frame->known &= ~REGISTER_BIT(isa->link);
	return OUTCOME_OK;
}
