// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/frame_chain.h"

/* The offset from the CFA at which the caller's frame pointer and the return address lie; or 0. */
static s32 record_offset(const struct frame_rule *rule, const struct isa *isa)
{
	int fp = rule_find(rule, isa->fp), ret = rule_find(rule, rule->return_register);

	if (rule->kind >= RULE_ROOT || rule->cfa.kind != REGISTER_IN_REGISTER || fp < 0 ||
	    ret < 0 || rule->registers[fp].kind != REGISTER_SAVED ||
	    rule->registers[ret].kind != REGISTER_SAVED ||
	    rule->registers[ret].offset != (s64)rule->registers[fp].offset + isa->word_size)
		return 0;
	return rule->registers[fp].offset;
}

/*
 * Whether the frame pointer points at such a record. On arm64 the rules do not say, but the calling
 * convention does. Where @joint has the registers, they are the proof.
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
	return rule->cfa.base == isa->sp && isa_has_link(isa);
}

/* Follows the kernel's steps through the snapshot. Returns the entry that it read at @joint_fp. */
static u32 entry_of_frame(const struct sample_stack *stack, const struct isa *isa, u64 joint_fp)
{
	struct snapshot snapshot = snapshot_of(stack);
	u64 fp = stack->registers[isa->fp], signature = isa_signature(isa, stack), pc;
	u32 index = 0;

	for (; index < stack->user_chain_length && fp != joint_fp; index++)
		if (!snapshot_read(&snapshot, fp + isa->word_size, isa->word_size, &pc) ||
		    (pc ^ stack->user_chain[index]) & ~signature ||
		    !snapshot_read(&snapshot, fp, isa->word_size, &fp))
			return stack->user_chain_length;
	return index;
}

bool frame_chain_carry_on(const struct sample_stack *stack, const struct isa *isa,
			  const struct chain_joint *joint, const struct pc_lookup *lookup,
			  struct backtrace *backtrace)
{
	if (!joint->fp || !keeps_record(joint, isa))
		return false;
	for (u32 i = entry_of_frame(stack, isa, joint->fp); i < stack->user_chain_length; i++) {
		u64 signature = isa_signature(isa, stack), pc = stack->user_chain[i] & ~signature;
		struct pc_info caller = lookup->find(lookup->context, pc, PC_RETURN);

		if (!caller.rule)
			return false;
		backtrace_add_caller(backtrace, pc, PC_RETURN, caller);
		if (keeps_record(&(struct chain_joint){ caller.rule }, isa))
			continue;
		return caller.rule->kind == RULE_ROOT;
	}
	return false;
}
