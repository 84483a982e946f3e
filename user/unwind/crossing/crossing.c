// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/crossing/crossing.h"

#include "unwind/crossing/switch_rule.h"

static struct pc_info look_up(const struct crossing *crossing, u64 pc, enum pc_kind kind)
{
	const struct pc_lookup *lookup = crossing->chain.lookup;

	return lookup->find(lookup->context, pc, kind);
}

static struct unwind_frame frame_of(const struct isa *isa, const struct chain_joint *joint)
{
	struct unwind_frame frame = { isa, .interrupted = joint->interrupted };

	if (joint->link && joint->rule->return_register != isa->pc)
		frame_set(&frame, joint->rule->return_register, joint->link);
	if (joint->fp)
		frame_set(&frame, isa->fp, joint->fp);
	frame_set(&frame, isa->sp, joint->sp);
	frame_set(&frame, isa->pc, joint->pc);
	return frame;
}

/* Applies @joint's rule to whichever copy has its frame. */
static bool caller_find(struct crossing *crossing, const struct chain_joint *joint,
			struct crossed_frame to)
{
	const struct chain_walk *walk = &crossing->chain;
	const struct snapshot copies[] = { snapshot_of(walk->stack), { &crossing->task.other, 1 } };
	u64 *pc = &to.frame->registers[walk->isa->pc];

	for (size_t i = 0; joint->sp && i < G_N_ELEMENTS(copies); i++) {
		*to.frame = frame_of(walk->isa, joint);
		*to.snapshot = copies[i];
		if (rule_apply(joint->rule, to.frame, to.snapshot))
			continue;
		*pc &= ~isa_signature(walk->isa, walk->stack);
		*to.found =
			look_up(crossing, *pc, to.frame->interrupted ? PC_INTERRUPTED : PC_RETURN);
		return to.found->rule;
	}
	return false;
}

/* Whether a switch has its frame at @sp, going by the call that its return address follows. */
static bool switch_is_at(struct crossing *crossing, struct chain_joint joint, u64 sp,
			 struct crossed_frame to)
{
	const struct chain_walk *walk = &crossing->chain;
	u64 entry_addr = switch_rule_addr(joint.rule, SWITCH_OWN_ENTRY, joint.pc);
	const u64 *pc = &to.frame->registers[walk->isa->pc];

	joint.sp = sp;
	if (!caller_find(crossing, &joint, to))
		return false;
	return entry_addr ? frame_chain_is_call_of(walk, *pc, entry_addr) :
			    walk->lookup->call_before(walk->lookup->context, *pc);
}

/* 0 unless the switch has a frame record. */
static u64 sp_from_fp(const struct chain_joint *joint, const struct isa *isa)
{
	const struct frame_rule *rule = joint->rule;
	int index = rule_find(rule, isa->fp);

	if (index < 0 || !joint->fp)
		return 0;
	return joint->fp - (u64)rule->registers[index].offset - (u64)rule->cfa.offset;
}

static bool task_return(struct crossing *crossing, struct chain_joint joint,
			struct crossed_frame to)
{
	joint.fp = crossing->task_call ? 0 : crossing->task.saved.fp;
	if (!switch_is_at(crossing, joint, crossing->task_sp, to))
		return false;
	crossing->task_sp = crossing->task_call = 0;
	return true;
}

/* The function that needs more stack has no frame yet. */
static bool grower_find(struct crossing *crossing, struct crossed_frame to)
{
	const struct saved_context *saved = &crossing->task.saved;
	struct chain_joint grower = { NULL, crossing->task_sp, saved->fp, saved->pc, saved->link };

	if (!crossing->task_sp || crossing->task_call)
		return false;
	*to.found = look_up(crossing, saved->pc, PC_RETURN);
	grower.rule = to.found->rule;
	if (!grower.rule)
		return false;
	*to.frame = frame_of(crossing->chain.isa, &grower);
	*to.snapshot = (struct snapshot){ &crossing->task.other, 1 };
	crossing->task_sp = 0;
	return true;
}

static bool switch_leave(struct crossing *crossing, const struct chain_joint *joint,
			 struct crossed_frame to)
{
	const struct frame_rule *rule = joint->rule;
	enum switch_kind kind = rule->switch_kind;

	if (kind == SWITCH_TO_GROW)
		return grower_find(crossing, to) &&
		       frame_chain_is_call_of(&crossing->chain, crossing->task.saved.pc,
					      switch_rule_addr(rule, SWITCH_OWN_ENTRY, joint->pc));
	if (kind != SWITCH_KEEPING_FP && switch_is_at(crossing, *joint, joint->sp, to))
		return true;
	if (kind == SWITCH_OFF_TASK && task_return(crossing, *joint, to))
		return true;
	if (kind == SWITCH_ONTO_TASK && joint->sp) {
		crossing->task_sp = joint->sp + (u64)rule->cfa.offset;
		crossing->task_call = switch_rule_addr(rule, SWITCH_HIDDEN_CALL, joint->pc);
	}
	return switch_is_at(crossing, *joint, sp_from_fp(joint, crossing->chain.isa), to);
}

/* The C code that made a callback is lost, but the task's stack has the frames that called it. */
static bool callback_skip(struct crossing *crossing, struct crossed_frame to)
{
	struct chain_joint joint = { .pc = crossing->task_call };

	joint.rule = joint.pc ? look_up(crossing, joint.pc, PC_RETURN).rule : NULL;
	if (!joint.rule || joint.rule->kind != RULE_SWITCH || !task_return(crossing, joint, to))
		return false;
	frame_chain_add_gap(&crossing->chain);
	return true;
}

/* Whether the switch has let its task go, to run the scheduler. */
static bool serves_no_task(const struct crossing *crossing, const struct frame_rule *rule)
{
	const struct frame_rule *evidence;

	if (rule->kind != RULE_SWITCH || rule->switch_kind != SWITCH_TO_GROW)
		return false;
	evidence = frame_chain_evidence(&crossing->chain, frame_chain_callee_pc(&crossing->chain));
	return evidence && evidence->kind == RULE_ROOT;
}

static bool joint_leave(struct crossing *crossing, const struct chain_joint *joint,
			struct crossed_frame to)
{
	crossing->has_switched |= joint->rule->kind == RULE_SWITCH;
	if (joint->rule->kind == RULE_SWITCH)
		return switch_leave(crossing, joint, to);
	return crossing->task.other.size && joint->rule->kind < RULE_ROOT &&
	       joint->sp - crossing->task.other.addr < crossing->task.other.size &&
	       to.snapshot->extents != &crossing->task.other && caller_find(crossing, joint, to);
}

static bool lies_outside(enum stack_end end)
{
	return stack_end_is_short_of_bytes(end) || end == STACK_END_OTHER_STACK ||
	       end == STACK_END_SWITCH;
}

static bool way_find(struct crossing *crossing, struct chain_joint joint, struct crossed_frame to,
		     enum stack_end *end)
{
	struct chain_walk *walk = &crossing->chain;
	u32 depth = walk->backtrace->depth;

	if (serves_no_task(crossing, joint.rule)) {
		*end = STACK_END_ROOT;
		return false;
	}
	if (joint_leave(crossing, &joint, to))
		return true;
	frame_chain_follow(walk, frame_chain_at(walk, &crossing->task, &joint), &joint);
	if (joint.rule->kind == RULE_ROOT) {
		*end = STACK_END_ROOT;
		return false;
	}
	if (walk->backtrace->depth > depth && joint.rule->kind == RULE_SWITCH &&
	    joint_leave(crossing, &joint, to))
		return true;
	if (crossing->has_switched)
		*end = STACK_END_SWITCH;
	return callback_skip(crossing, to);
}

bool crossing_step(struct crossing *crossing, struct chain_joint joint, struct crossed_frame to,
		   enum stack_end *end)
{
	if (lies_outside(*end)) {
		if (!crossing->has_begun) {
			crossing->has_begun = true;
			crossing->task = task_stack_of(crossing->chain.stack);
			crossing->task_sp = crossing->task.saved.sp;
		}
		if (way_find(crossing, joint, to, end))
			return true;
	}
	if (*end == STACK_END_ROOT && crossing->chain.has_gap)
		*end = STACK_END_SWITCH_GAP;
	return false;
}
