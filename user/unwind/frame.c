// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/frame.h"

#include "unwind/expression.h"

static enum outcome load(const struct frame *frame, struct snapshot *snapshot, u64 addr, u64 *value)
{
	return snapshot_read(snapshot, addr, frame->isa->word_size, value) ? OUTCOME_OK :
									     OUTCOME_NO_MEMORY;
}

static enum outcome follow(const struct recipe *recipe, const struct frame *frame, u64 cfa,
			   struct snapshot *snapshot, u64 *value)
{
	enum outcome outcome;

	switch ((enum recipe_kind)recipe->kind) {
	case RECIPE_SAVED:
	case RECIPE_RED_ZONE:
		return load(frame, snapshot, cfa + (u64)recipe->offset, value);
	case RECIPE_CFA:
		*value = cfa + (u64)recipe->offset;
		return OUTCOME_OK;
	case RECIPE_REGISTER:
	case RECIPE_LOADED:
		if (!frame_get(frame, recipe->base, value))
			break;
		*value += (u64)recipe->offset;
		return recipe->kind == RECIPE_LOADED ? load(frame, snapshot, *value, value) :
						       OUTCOME_OK;
	case RECIPE_EXPRESSION:
	case RECIPE_AT_EXPRESSION:
		outcome =
			expression_run(recipe->ops, recipe->op_count, frame, cfa, snapshot, value);
		if (outcome || recipe->kind == RECIPE_EXPRESSION)
			return outcome;
		return load(frame, snapshot, *value, value);
	case RECIPE_LOST:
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
	    rule->recipes[link].offset != (s64)rule->recipes[fp].offset + isa->word_size ||
	    !frame_get(frame, isa->fp, cfa))
		return OUTCOME_NO_RULE;
	*cfa -= (u64)rule->recipes[fp].offset;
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
	if (!outcome && rule->cfa.kind == RECIPE_LOADED)
		*cfa += (u64)rule->cfa_addend;
	return outcome;
}

/* Compilers do not say when an epilogue has popped a register, and no snapshot has its old slot. */
static bool was_popped(const struct recipe *recipe, const struct frame *frame,
		       const struct snapshot *snapshot)
{
	return frame->interrupted && recipe->kind != RECIPE_RED_ZONE &&
	       recipe->reg != frame->isa->pc &&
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
	for (const struct recipe *recipe = rule->recipes; recipe < rule->recipes + rule->count;
	     recipe++) {
		outcome = follow(recipe, &callee, cfa, snapshot, &value);
		if (!outcome)
			frame_set(frame, recipe->reg, value);
		else if (outcome == OUTCOME_NO_MEMORY && was_popped(recipe, &callee, snapshot))
			continue;
		else if (recipe->reg == rule->return_register || recipe->reg == frame->isa->sp)
			return outcome;
		else
			frame->known &= ~REGISTER_BIT(recipe->reg);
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
		const struct recipe *recipe = &rule->recipes[i];

		memcpy(&frame->registers[recipe->reg], top + recipe->offset, sizeof(u64));
		known |= REGISTER_BIT(recipe->reg);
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
