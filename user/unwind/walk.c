// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/walk.h"

#include "unwind/rule_cache.h"
#include "unwind/step/step.h"

/* Frames that keep their return address in a register take no stack. */
#define MAX_STACKLESS_FRAMES 16

static u64 most_frames(const struct sample_stack *stack, const struct isa *isa)
{
	u64 size = 0;

	for (u32 i = 0; i < stack->extent_count; i++)
		size += stack->extents[i].size;
	return size / isa->word_size + stack->walked_count + MAX_STACKLESS_FRAMES;
}

static u64 known_registers(const struct sample_stack *stack, const struct isa *isa)
{
	u64 all = REGISTER_BIT(isa->register_count) - 1;
	u64 unseen = isa->preserved | (isa_has_link(isa) ? REGISTER_BIT(isa->link) : 0);
	u64 pointers = REGISTER_BIT(isa->sp) | REGISTER_BIT(isa->fp) | REGISTER_BIT(isa->pc) |
		       REGISTER_BIT(isa->link);

	/* In one of the @pointers, a value that was pruned would have led nowhere either. */
	for (u8 reg = 0; stack_is_pruned(stack) && reg < isa->register_count; reg++)
		if (!stack->registers[reg])
			all &= ~REGISTER_BIT(reg) | pointers;
	return stack->is_from_proc ? all & ~unseen : all;
}

/* A stack from /proc has no frame pointer, so a stop for want of it is no fault of the code. */
static enum stack_end end_of_walk(const struct walk *walk)
{
	bool lacks_rule = walk->end == STACK_END_NO_RULE || walk->end == STACK_END_JIT_NO_CHAIN;
	u64 fp;

	if (lacks_rule && walk->stack->is_from_proc &&
	    !frame_read(&walk->frame, walk->isa->fp, &fp))
		return STACK_END_FROM_PROC;
	return walk->end;
}

/* Goes on from the last frame whose caller was not found, which a failed step has spoilt. */
static bool cross(struct walk *walk, const struct chain_joint *joint)
{
	struct crossed_frame to = { &walk->frame, &walk->snapshot, &walk->current };

	walk->end = end_of_walk(walk);
	return crossing_step(&walk->crossing, *joint, to, &walk->end);
}

static struct chain_joint joint_of(const struct walk *walk)
{
	struct chain_joint joint = { walk->current.rule, .pc = walk_pc(walk),
				     .interrupted = walk->frame.interrupted };

	frame_read(&walk->frame, walk->isa->link, &joint.link);
	frame_read(&walk->frame, walk->isa->fp, &joint.fp);
	if (!walk->frame.sp_is_floor)
		joint.sp = walk_sp(walk);
	return joint;
}

/* After the first step, which may need any register. */
static bool walk_on_by_cache(const struct walk *walk, struct backtrace *backtrace,
			     enum stack_end *end)
{
	const struct unwind_frame *frame = &walk->frame;
	struct cached_frame start = { .pc = walk_pc(walk), .sp = walk_sp(walk) };

	return !frame->interrupted && !frame->sp_is_floor && !walk->is_at_entry &&
	       frame_read(frame, walk->isa->fp, &start.fp) &&
	       rule_cache_walk(walk->stack, walk->isa, start, &walk->snapshot.current, walk->lookup,
			       backtrace, end);
}

enum stack_end walk_snapshot(const struct sample_stack *stack, const struct isa *isa,
			     struct pc_info leaf, const struct pc_lookup *lookup,
			     struct backtrace *backtrace)
{
	struct walk walk = {
		.stack = stack,
		.isa = isa,
		.lookup = lookup,
		.backtrace = backtrace,
		.snapshot = snapshot_of(stack),
		.frame = { isa, known_registers(stack, isa), .interrupted = true },
		.current = leaf,
		.crossing.chain = { stack, isa, lookup, backtrace, backtrace->depth },
	};

	if (!leaf.rule)
		return STACK_END_NO_MAPPING;
	memcpy(walk.frame.registers, stack->registers, isa->register_count * sizeof(u64));
	if (stack->extent_count)
		walk.snapshot.current = *stack->extents;
	for (u64 done = 0, most = most_frames(stack, isa); done < most; done++) {
		struct chain_joint joint = joint_of(&walk);

		if (!walk_step(&walk) && !cross(&walk, &joint))
			return walk.end;
		backtrace_add_caller(backtrace, walk_pc(&walk), walk_pc_kind(&walk), walk.current);
		backtrace->sps[backtrace->depth - 1] = walk_sp(&walk);
		if (!done && !walk.crossing.has_begun &&
		    walk_on_by_cache(&walk, backtrace, &walk.end))
			return walk.end;
	}
	return STACK_END_BAD_FRAME;
}

enum stack_end walk_from_leaf(const struct sample_stack *stack, const struct isa *isa,
			      const struct pc_lookup *lookup, struct backtrace *backtrace)
{
	struct pc_info leaf;
	enum stack_end end;

	if (rule_cache_walk_all(stack, isa, lookup, backtrace, &end))
		return end;
	leaf = lookup->find(lookup->context, stack->registers[isa->pc], PC_INTERRUPTED);
	backtrace_add(backtrace, leaf.location);
	backtrace->sps[backtrace->depth - 1] = stack->registers[isa->sp];
	return walk_snapshot(stack, isa, leaf, lookup, backtrace);
}

/* Adds the caller of a function without a frame record, which only the link register has. */
static void add_link_caller(struct walk *walk, struct backtrace *backtrace)
{
	const struct isa *isa = walk->isa;
	const struct frame_rule *rule = walk->current.rule;
	const struct sample_stack *stack = walk->stack;
	struct pc_info caller;
	u64 pc;

	if (!rule || rule->kind >= RULE_ROOT || rule->kind == RULE_SIGNAL || !isa_has_link(isa) ||
	    stack->register_count < isa->register_count ||
	    rule_find(rule, rule->return_register) >= 0)
		return;
	pc = walk_strip(walk, stack->registers[rule->return_register]);
	caller = walk_look_up(walk, pc, PC_RETURN);
	if (caller.rule) {
		walk->current = caller;
		backtrace_add(backtrace, caller.location);
	}
}

enum stack_end walk_chain(const struct sample_stack *stack, const struct isa *isa,
			  struct pc_info leaf, const struct pc_lookup *lookup,
			  struct backtrace *backtrace)
{
	struct walk walk = { .stack = stack, .isa = isa, .lookup = lookup, .current = leaf };
	struct chain_walk chain = { stack, isa, lookup, backtrace, backtrace->depth };

	add_link_caller(&walk, backtrace);
	for (u32 i = 0; !walk.current.rule || walk.current.rule->kind != RULE_ROOT; i++) {
		if (i == stack->user_chain_length)
			return stack->cut == STACK_WHOLE || stack->cut == STACK_CUT_FAULT ?
				       STACK_END_CHAIN :
				       stack_end_of_cut(stack->cut);
		if (walk.current.rule && walk.current.rule->kind == RULE_SWITCH &&
		    !frame_chain_cross_at(&chain, walk.current.rule, i))
			return STACK_END_SWITCH;
		walk.current =
			walk_look_up(&walk, walk_strip(&walk, stack->user_chain[i]), PC_RETURN);
		/* Code without frame pointers ends most chains, with whatever the register held. */
		if (!walk.current.rule)
			return STACK_END_CHAIN;
		backtrace_add(backtrace, walk.current.location);
	}
	return chain.has_gap ? STACK_END_SWITCH_GAP : STACK_END_ROOT;
}
