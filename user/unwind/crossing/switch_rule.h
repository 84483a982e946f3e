/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rule of a function that moves between a thread's own stack and that of a task, such as a
 * goroutine. It is the function's ordinary rule, which holds once its stack pointer is known, with
 * the kind of the switch and some addresses of code.
 */
#pragma once

#include "unwind/rule.h"

enum switch_kind {
	SWITCH_UNSAVED,	   /* only the present stack can tell its caller */
	SWITCH_KEEPING_FP, /* its frame pointer still points at its frame */
	SWITCH_OFF_TASK,   /* it has saved its stack pointer in the task */
	SWITCH_TO_GROW,	   /* it has saved its caller's registers in the task */
	/* Its frame is on both stacks, and below the task's lies that of a SWITCH_OFF_TASK. */
	SWITCH_ONTO_TASK,
};

/*
 * A rule of any other address in such a runtime, if asked for as PC_MISSTATED, is evidence. It has
 * the last two of these, or is RULE_ROOT if a switch that runs this code serves no task any more.
 */
enum switch_note {
	SWITCH_OWN_ENTRY,
	/*
	 * A return address that a chain of frame pointers skips: the switch's own if it has no
	 * frame, or with SWITCH_ONTO_TASK one in that other switch. As evidence: the call of the
	 * switch that runs this function.
	 */
	SWITCH_HIDDEN_CALL,
	/* The function that holds the hidden call. As evidence: the one that was called here. */
	SWITCH_CALLEE_ENTRY,
};

static inline void switch_rule_begin(struct frame_rule *rule, enum switch_kind kind)
{
	rule->kind = RULE_SWITCH;
	rule->switch_kind = kind;
}

/* A note is the rule of a register that no call preserves. An @addr of 0 is left out. */
static inline void switch_rule_note(struct frame_rule *rule, enum switch_note note, u64 pc,
				    u64 addr)
{
	if (addr)
		rule_add(rule,
			 (struct register_rule){ REGISTER_LOST, note, .offset = (s32)(addr - pc) });
}

/* The address in the process where @rule, which may be NULL, is that of @pc; or 0. */
static inline u64 switch_rule_addr(const struct frame_rule *rule, enum switch_note note, u64 pc)
{
	int index = rule && rule->kind == RULE_SWITCH ? rule_find(rule, note) : -1;

	return index < 0 ? 0 : pc + (u64)rule->registers[index].offset;
}
