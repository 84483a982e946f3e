// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/crossing/frame_chain.h"

#include "unwind/crossing/switch_rule.h"

#define MAX_BURIED_SIZE 32
#define MAX_SOUGHT_SIZE (16 * KIB)

static bool is_on_stack(const struct register_rule *how)
{
	return how->kind == REGISTER_SAVED || how->kind == REGISTER_IN_RED_ZONE;
}

/* The offset from the CFA at which the caller's frame pointer and the return address lie; or 0. */
static s32 record_offset(const struct frame_rule *rule, const struct isa *isa)
{
	int fp = rule_find(rule, isa->fp), ret = rule_find(rule, rule->return_register);

	if (rule->kind >= RULE_ROOT || rule->cfa.kind != REGISTER_IN_REGISTER || fp < 0 ||
	    ret < 0 || !is_on_stack(&rule->registers[fp]) ||
	    rule->registers[ret].kind != REGISTER_SAVED ||
	    rule->registers[ret].offset != (s64)rule->registers[fp].offset + isa->word_size)
		return 0;
	return rule->registers[fp].offset;
}

/*
 * Whether the frame pointer points at such a record. On arm64 the rules do not say, but the calling
 * convention does, as does Go's on x86-64. Where @joint has the registers, they are the proof.
 */
static bool keeps_record(const struct chain_joint *joint, const struct isa *isa)
{
	const struct frame_rule *rule = joint->rule;
	s64 offset = record_offset(rule, isa);

	if (rule->kind == RULE_JIT)
		return true;
	if (!offset)
		return false;
	if (rule->cfa.base == isa->fp)
		return !(rule->cfa.offset + offset);
	if (rule->cfa.base == isa->sp && joint->sp)
		return joint->sp + (u64)(rule->cfa.offset + offset) == joint->fp;
	return rule->cfa.base == isa->sp && (isa_has_link(isa) || rule->flags & RULE_KEEPS_FP);
}

/* Follows the kernel's steps from entry @index, read at @fp. Returns the one at @joint_fp. */
static u32 entry_of_frame(const struct chain_walk *walk, u32 index, u64 fp, u64 joint_fp)
{
	const struct sample_stack *stack = walk->stack;
	struct snapshot snapshot = snapshot_of(stack);
	u64 size = walk->isa->word_size, signature = isa_signature(walk->isa, stack), pc;

	for (; index < stack->user_chain_length && fp != joint_fp; index++)
		if (!snapshot_read(&snapshot, fp + size, size, &pc) ||
		    (pc ^ stack->user_chain[index]) & ~signature ||
		    !snapshot_read(&snapshot, fp, size, &fp))
			return stack->user_chain_length;
	return index;
}

/* Go may have its first record just below the stack pointer, and so outside the snapshot. */
static u32 entry_after_buried_record(const struct chain_walk *walk, const struct chain_joint *joint)
{
	const struct sample_stack *stack = walk->stack;
	u64 sp = stack->registers[walk->isa->sp];
	u32 index = stack->user_chain_length;

	if (joint->rule->kind == RULE_SWITCH && stack->user_chain[0] == joint->pc)
		return 1;
	for (u64 fp = sp;
	     joint->fp && index == stack->user_chain_length && fp - sp < MAX_SOUGHT_SIZE;
	     fp += walk->isa->word_size)
		index = entry_of_frame(walk, 1, fp, joint->fp);
	return index;
}

/* Pruning has made zero of a pointer into another stack, but a switch's address has its entry. */
static u32 entry_of_pruned_switch(const struct chain_walk *walk, const struct chain_joint *joint)
{
	const struct sample_stack *stack = walk->stack;
	u32 caller_count = walk->backtrace->depth - walk->leaf_depth;

	for (u32 i = 0; i < MIN(stack->user_chain_length, caller_count); i++)
		if (stack->user_chain[i] == joint->pc)
			return i + 1;
	return entry_of_frame(walk, 0, stack->registers[walk->isa->fp], 0);
}

struct frame_chain frame_chain_at(const struct chain_walk *walk, const struct task_stack *task,
				  const struct chain_joint *joint)
{
	const struct sample_stack *stack = walk->stack;
	u64 fp = stack->registers[walk->isa->fp];
	u32 index = stack->user_chain_length;

	for (u32 i = 0; i < task->link_count; i++)
		if (task->links[i].fp == joint->fp)
			return (struct frame_chain){ &task->links[i].return_addr,
						     task->link_count - i, 2 };
	if (!index)
		return (struct frame_chain){};
	if (stack->form == STACK_PRUNED && !joint->fp && joint->rule->kind == RULE_SWITCH)
		index = entry_of_pruned_switch(walk, joint);
	else if (fp != joint->fp && stack->registers[walk->isa->sp] - fp - 1 < MAX_BURIED_SIZE)
		index = entry_after_buried_record(walk, joint);
	else if (joint->fp ||
		 (stack->form == STACK_PRUNED && !joint->sp && joint->rule->flags & RULE_KEEPS_FP))
		index = entry_of_frame(walk, 0, fp, joint->fp);
	return (struct frame_chain){ stack->user_chain + index, stack->user_chain_length - index,
				     1 };
}

static struct pc_info look_up(const struct chain_walk *walk, u64 pc, enum pc_kind kind)
{
	return walk->lookup->find(walk->lookup->context, pc, kind);
}

u64 frame_chain_callee_pc(const struct chain_walk *walk)
{
	const struct backtrace *backtrace = walk->backtrace;

	if (backtrace->depth == walk->leaf_depth)
		return 0;
	if (backtrace->depth == walk->leaf_depth + 1)
		return walk->stack->registers[walk->isa->pc];
	return backtrace->addrs[backtrace->depth - 2] & ~CHAIN_NOT_A_CALL;
}

/* Other code has no evidence, and to ask would have its instructions analysed. */
const struct frame_rule *frame_chain_evidence(const struct chain_walk *walk, u64 pc)
{
	bool is_leaf = pc == walk->stack->registers[walk->isa->pc];
	const struct frame_rule *rule =
		look_up(walk, pc, is_leaf ? PC_INTERRUPTED : PC_RETURN).rule;

	return rule && rule->flags & RULE_KEEPS_FP ? look_up(walk, pc, PC_MISSTATED).rule : NULL;
}

bool frame_chain_is_call_of(const struct chain_walk *walk, u64 return_addr, u64 entry_addr)
{
	return entry_addr && switch_rule_addr(frame_chain_evidence(walk, return_addr),
					      SWITCH_CALLEE_ENTRY, return_addr) == entry_addr;
}

void frame_chain_add_gap(struct chain_walk *walk)
{
	struct backtrace *backtrace = walk->backtrace;

	backtrace_add(backtrace, walk->lookup->unknown_callers);
	backtrace->addrs[backtrace->depth - 1] = CHAIN_UNKNOWN_CALLERS;
	walk->has_gap = true;
}

static bool caller_add(struct chain_walk *walk, u64 pc, struct chain_joint *joint)
{
	struct pc_info caller = look_up(walk, pc, PC_RETURN);

	if (!caller.rule)
		return false;
	backtrace_add_caller(walk->backtrace, pc, PC_RETURN, caller);
	*joint = (struct chain_joint){ caller.rule, .pc = pc };
	return true;
}

/* An outline may lack the code that would tell. */
static bool may_be_call_of(const struct chain_walk *walk, u64 return_addr, u64 entry_addr)
{
	return frame_chain_is_call_of(walk, return_addr, entry_addr) ||
	       (!walk->stack->extent_count &&
		walk->lookup->call_before(walk->lookup->context, return_addr) == CALL_UNSEEN);
}

/* A switch without a frame has its caller's frame pointer, so the chain skips that caller. */
static bool frameless_cross(struct chain_walk *walk, const struct chain_joint *joint, u64 callee_pc,
			    u64 next_pc)
{
	u64 hidden = switch_rule_addr(joint->rule, SWITCH_HIDDEN_CALL, joint->pc);
	struct chain_joint unused;

	if (hidden)
		return may_be_call_of(
			       walk, next_pc,
			       switch_rule_addr(joint->rule, SWITCH_CALLEE_ENTRY, joint->pc)) &&
		       caller_add(walk, hidden, &unused);
	hidden = switch_rule_addr(frame_chain_evidence(walk, callee_pc), SWITCH_HIDDEN_CALL,
				  callee_pc);
	if (hidden && joint->rule->switch_kind == SWITCH_OFF_TASK && !joint->interrupted)
		return caller_add(walk, hidden, &unused);
	frame_chain_add_gap(walk);
	return true;
}

/* Whether @next_pc, to which the frame pointer of a switch leads, is a caller's. */
static bool switch_cross(struct chain_walk *walk, const struct chain_joint *joint, u64 callee_pc,
			 u64 next_pc)
{
	const struct frame_rule *rule = joint->rule;

	if (rule->switch_kind == SWITCH_KEEPING_FP)
		return true;
	if (rule_find(rule, walk->isa->fp) < 0 && rule->switch_kind != SWITCH_ONTO_TASK)
		return rule->switch_kind != SWITCH_UNSAVED && !isa_has_link(walk->isa) &&
		       look_up(walk, next_pc, PC_RETURN).rule &&
		       frameless_cross(walk, joint, callee_pc, next_pc);
	/* The frame pointer may be another frame's, or be left in a stack that has since moved. */
	return may_be_call_of(walk, next_pc, switch_rule_addr(rule, SWITCH_OWN_ENTRY, joint->pc));
}

bool frame_chain_cross_at(struct chain_walk *walk, const struct frame_rule *rule, u32 index)
{
	const struct sample_stack *stack = walk->stack;
	const u64 *next = stack->user_chain + index;
	u64 leaf_pc = stack->registers[walk->isa->pc];
	struct chain_joint joint = { rule, .pc = index ? next[-1] : leaf_pc,
				     .interrupted = !index };

	/* On arm64, the link register may have put the switch behind the leaf. */
	if (!index && walk->backtrace->depth > walk->leaf_depth)
		joint.pc = stack->registers[walk->isa->link];
	return switch_cross(walk, &joint, index > 1 ? next[-2] : index ? leaf_pc : 0, *next);
}

/*
 * A function without a frame has its caller's frame pointer, and only its stack has its return
 * address. It is assembly, or a signal has stopped it.
 */
static bool hides_caller(const struct chain_walk *walk, const struct chain_joint *joint)
{
	const struct frame_rule *rule = joint->rule;

	return walk->backtrace->depth > walk->leaf_depth && rule->kind == RULE_STATED &&
	       rule->flags & RULE_KEEPS_FP && !isa_has_link(walk->isa) &&
	       rule_find(rule, walk->isa->fp) < 0;
}

void frame_chain_follow(struct chain_walk *walk, struct frame_chain chain,
			struct chain_joint *joint)
{
	u64 signature = isa_signature(walk->isa, walk->stack);

	for (size_t i = 0; i < chain.count; i++) {
		u64 pc = chain.addrs[i * chain.stride] & ~signature;

		if (hides_caller(walk, joint))
			frame_chain_add_gap(walk);
		else if (joint->rule->kind == RULE_SWITCH ?
				 !switch_cross(walk, joint, frame_chain_callee_pc(walk), pc) :
				 !keeps_record(joint, walk->isa))
			return;
		if (!caller_add(walk, pc, joint))
			return;
	}
}
