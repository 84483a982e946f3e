// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/step/step.h"

#include "unwind/step/frame_pointer.h"

#define STACK_ALIGNMENT 16
#define MIN_CODE_ADDR (4 * KIB)
#define MAX_CODE_ADDR ((u64)1 << 56)
#define NEW_STACK_SEARCHED_SIZE 512

/* The result of a derived rule is believed only if it returns to just after a call. */
static bool is_credible(const struct walk *walk, const struct frame_rule *rule)
{
	return walk_call_before(walk, walk_pc(walk)) &&
	       (rule->kind != RULE_GUESSED || walk_sp(walk) % STACK_ALIGNMENT == 0);
}

static bool is_stated(const struct frame_rule *rule, const struct unwind_frame *frame)
{
	return rule->kind == RULE_SIGNAL || (rule->kind == RULE_STATED && !frame->sp_is_floor);
}

static bool step_by_rule(struct walk *walk, const struct frame_rule *rule)
{
	struct unwind_frame *frame = &walk->frame;
	bool was_stated = is_stated(rule, frame);
	u64 old_sp = walk_sp(walk), old_pc = walk_pc(walk);
	enum step_result result = rule_apply(rule, frame, &walk->snapshot);

	walk->has_read_return = !result;
	if (result == STEP_NOT_COPIED)
		return walk_stop_at_miss(walk, was_stated);
	if (result)
		return walk_stop(walk, STACK_END_NO_RULE);
	frame->registers[walk->isa->pc] = walk_strip(walk, walk_pc(walk));
	if (!was_stated && !is_credible(walk, rule))
		return walk_stop(walk, STACK_END_NO_RULE);
	if (!walk_has_advanced(walk, old_sp, old_pc))
		return walk_stop(walk, STACK_END_BAD_FRAME);
	return walk_enter_caller(walk) || walk_stop(walk, STACK_END_BAD_FRAME);
}

/* What a step that failed has found in the place of a return address. */
enum return_word {
	WORD_UNREAD,
	WORD_UNKNOWN, /* it may be one, into code whose mapping is not known */
	WORD_PRUNED,
	WORD_NO_ADDRESS,
	WORD_PLANTED, /* zero, or code that made no call, as a fiber's first function is given */
};

static enum return_word return_word_of(const struct walk *walk)
{
	u64 word = walk_pc(walk);
	const struct frame_rule *rule;

	if (!walk->has_read_return)
		return WORD_UNREAD;
	if (!word)
		return stack_is_pruned(walk->stack) ? WORD_PRUNED : WORD_PLANTED;
	if (word < MIN_CODE_ADDR || word >= MAX_CODE_ADDR ||
	    word - walk_copy_start(walk) <= walk_copy_end(walk) - walk_copy_start(walk))
		return WORD_NO_ADDRESS;
	rule = walk_look_up(walk, word, PC_RETURN).rule;
	return rule && rule->flags & RULE_FOLLOWS_NO_CALL ? WORD_PLANTED : WORD_UNKNOWN;
}

/* A return address that was overwritten is no address either, but has callers above it. */
static bool marks_root(struct walk *walk, enum return_word word, const struct frame_rule *second)
{
	if (second->flags & RULE_NEVER_RETURNS)
		return word >= WORD_PRUNED;
	return word == WORD_PLANTED ||
	       (word == WORD_NO_ADDRESS &&
		!frame_pointer_may_hide_caller(walk, walk_sp(walk) + NEW_STACK_SEARCHED_SIZE));
}

/*
 * A rule has led from @frame to no caller. Either it is wrong, as hand-written code may move the
 * stack pointer untold, or nothing called the function. A rule from other evidence tells which.
 */
static __attribute__((noinline)) bool
step_again(struct walk *walk, const struct unwind_frame *frame, const struct frame_rule *first)
{
	enum pc_kind kind = frame->interrupted ? PC_MISSTATED : PC_MISSTATED_RETURN;
	const struct frame_rule *second =
		walk_look_up(walk, frame->registers[walk->isa->pc], kind).rule;
	enum return_word word = return_word_of(walk);
	enum stack_end end =
		word == WORD_PRUNED && is_stated(first, frame) ? STACK_END_PRUNED : walk->end;
	u64 cfa = walk_sp(walk);

	if (second && second->kind == RULE_ROOT) {
		/* The frame itself was planted, and only seemed to follow a call. */
		if (second->flags & RULE_FOLLOWS_NO_CALL && !frame->interrupted &&
		    walk->backtrace->depth > 1)
			walk->backtrace->depth--;
		return walk_stop(walk, STACK_END_ROOT);
	}
	if (second && second->kind < RULE_ROOT && second->flags & RULE_IS_SECOND_OPINION &&
	    (second->kind != RULE_GUESSED || end == STACK_END_BAD_FRAME || word == WORD_PLANTED ||
	     word == WORD_PRUNED)) {
		walk->frame = *frame;
		if (step_by_rule(walk, second))
			return true;
		if (walk->has_read_return && walk_sp(walk) == cfa && marks_root(walk, word, second))
			return walk_stop(walk, STACK_END_ROOT);
	} else if (word == WORD_PLANTED && !frame->interrupted && is_stated(first, frame)) {
		/* At a call, stated rules are reliable. */
		return walk_stop(walk, STACK_END_ROOT);
	}
	return walk_stop(walk, end);
}

/* Pruning leaves no result to tell by. But the parent's stack has callers, and a new one none. */
static bool is_new_thread(struct walk *walk)
{
	const struct sample_stack *stack = walk->stack;
	u64 result;

	if (!(walk->current.rule->flags & RULE_ROOT_IF_CHILD))
		return false;
	if (frame_read(&walk->frame, walk->isa->syscall_result, &result))
		return !result;
	return stack_is_pruned(stack) && (stack->cut == STACK_WHOLE || stack->extent_count) &&
	       !frame_pointer_may_hide_caller(walk, walk_sp(walk) + NEW_STACK_SEARCHED_SIZE);
}

/* The frame pointer, as @rule leaves it, if that points at a frame which is yet to be built. */
static const struct register_rule *unbuilt_frame(const struct frame_rule *rule,
						 const struct isa *isa)
{
	int index =
		rule->kind == RULE_DERIVED && !isa_has_link(isa) ? rule_find(rule, isa->fp) : -1;
	const struct register_rule *how = &rule->registers[MAX(index, 0)];

	return index >= 0 && how->kind == REGISTER_IN_REGISTER && how->base == isa->sp ? how : NULL;
}

/* A prologue that is out of line, as V8 has, is called by a function that has no frame so far. */
static bool step_out_of_prologue(struct walk *walk, const struct register_rule *built)
{
	const struct isa *isa = walk->isa;
	u64 sp = walk_sp(walk) + (u64)(s64)built->offset + isa->word_size, fp;

	if (!frame_read(&walk->frame, isa->fp, &fp) || !step_by_rule(walk, walk->current.rule))
		return walk_stop(walk, STACK_END_NO_RULE);
	frame_set(&walk->frame, isa->fp, fp);
	frame_set(&walk->frame, isa->sp, sp);
	walk->is_at_entry = true;
	return true;
}

static bool step_from_entry(struct walk *walk)
{
	u64 pc;

	walk->is_at_entry = false;
	if (!walk_read_word(walk, walk_sp(walk), &pc))
		return walk_stop_at_miss(walk, false);
	return walk_return_to(walk, pc, walk_sp(walk) + walk->isa->word_size);
}

static bool step_by_rules(struct walk *walk)
{
	const struct unwind_frame frame = walk->frame;
	const struct pc_info current = walk->current;
	const struct frame_rule *rule = current.rule;
	const struct register_rule *built = unbuilt_frame(rule, walk->isa);
	enum stack_end end;

	if (G_UNLIKELY(built))
		return step_out_of_prologue(walk, built);
	if (step_by_rule(walk, rule))
		return true;
	if (rule->kind == RULE_SIGNAL ||
	    (walk->end != STACK_END_BAD_FRAME && walk->end != STACK_END_NO_RULE &&
	     walk->end != STACK_END_OTHER_STACK))
		return false;
	if (step_again(walk, &frame, rule))
		return true;
	if (rule->kind == RULE_STATED || isa_has_link(walk->isa))
		return false;
	/* Code that is entered by a jump, or left by a return to another function, fools the
	 * analysis. */
	end = walk->end;
	walk->frame = frame;
	walk->current = current;
	if (end == STACK_END_ROOT && frame_pointer_leads_on(walk))
		end = STACK_END_NO_RULE;
	return step_by_frame_pointer(walk) || walk_stop(walk, end);
}

static bool step_by_own_means(struct walk *walk, const struct frame_rule *derived)
{
	if (derived) {
		const struct unwind_frame frame = walk->frame;
		const struct pc_info current = walk->current;

		if (step_by_rule(walk, derived))
			return true;
		if (stack_end_is_short_of_bytes(walk->end))
			return false;
		walk->frame = frame;
		walk->current = current;
	}
	return step_by_frame_pointer(walk) ||
	       walk_stop(walk, walk->end == STACK_END_NO_RULE ? STACK_END_JIT_NO_CHAIN : walk->end);
}

static bool step_in_generated(struct walk *walk)
{
	struct generated_frame generated = { walk->stack, &walk->snapshot, &walk->frame,
					     walk->backtrace };
	const struct pc_lookup *lookup = walk->lookup;
	u64 old_sp = walk_sp(walk), old_pc = walk_pc(walk);

	switch (lookup->leave_generated ? lookup->leave_generated(lookup->context, &generated) :
					  GENERATED_UNKNOWN) {
	case GENERATED_LEFT:
		walk->frame.registers[walk->isa->pc] = walk_strip(walk, walk_pc(walk));
		return (walk_has_advanced(walk, old_sp, old_pc) && walk_enter_caller(walk)) ||
		       walk_stop(walk, STACK_END_JIT_FRAME);
	case GENERATED_STOPPED:
		/* A runtime need not work out which kind of miss it has met. */
		return generated.end == STACK_END_ABSENT_PAGE ? walk_stop_at_miss(walk, true) :
								walk_stop(walk, generated.end);
	default:
		return step_by_own_means(walk, generated.rule);
	}
}

bool walk_step(struct walk *walk)
{
	if (G_UNLIKELY(walk->is_at_entry))
		return step_from_entry(walk);
	switch ((enum rule_kind)walk->current.rule->kind) {
	case RULE_ROOT:
		return walk_stop(walk, STACK_END_ROOT);
	case RULE_NO_BINARY:
		return walk_stop(walk, STACK_END_NO_BINARY);
	case RULE_SWITCH:
		return walk_stop(walk, STACK_END_SWITCH);
	case RULE_NONE:
		return step_by_frame_pointer(walk);
	case RULE_JIT:
		return step_in_generated(walk);
	default:
		if (walk->frame.interrupted && is_new_thread(walk))
			return walk_stop(walk, STACK_END_ROOT);
		return step_by_rules(walk);
	}
}
