/* SPDX-License-Identifier: GPL-2.0-only */
/* An unwind rule, which says how to get a caller's registers from a frame, and its application. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/frame.h"

enum rule_kind {
	RULE_STATED,  /* by call-frame information */
	RULE_SIGNAL,  /* the caller was interrupted and made no call */
	RULE_DERIVED, /* worked out from the instructions */
	RULE_GUESSED, /* the same, across a jump whose target is not known */

	/* These recover no register. */
	RULE_ROOT,	/* there is no caller */
	RULE_SWITCH,	/* it may have changed stacks: see crossing/switch_rule.h */
	RULE_NONE,	/* only the frame pointer may lead on */
	RULE_JIT,	/* the same in generated code */
	RULE_NO_BINARY, /* the binary was not found, or its rules are not at hand yet */
};

/* Where a value of the caller is. CFA is the stack pointer at the call, as in DWARF. */
enum register_rule_kind {
	REGISTER_SAVED,		/* at CFA + offset, or already back in its register */
	REGISTER_IN_RED_ZONE,	/* at CFA + offset, although that is below the stack pointer */
	REGISTER_IS_CFA,	/* CFA + offset */
	REGISTER_IN_REGISTER,	/* base + offset */
	REGISTER_LOADED,	/* at base + offset */
	REGISTER_IS_EXPRESSION, /* what ops yield */
	REGISTER_AT_EXPRESSION, /* at what ops yield */
	REGISTER_LOST,
};

/* It has no padding, because rules are compared by their bytes. */
struct register_rule {
	u8 kind; /* enum register_rule_kind */
	u8 reg;
	u16 base;
	union {
		s32 offset;
		u32 op_count;
	};
	const Dwarf_Op *ops; /* libdw's */
};

/* A register that has no rule in @registers keeps its value. */
struct frame_rule {
	u8 kind;	    /* enum rule_kind */
	u8 return_register; /* holds the caller's program counter afterwards */
	u8 count;
	u8 flags; /* enum rule_flag */
	union {
		s32 cfa_addend; /* added to a CFA that is REGISTER_LOADED */
		s32 saved_size; /* of a plain rule: from its lowest slot to the CFA */
		s32 switch_kind;
	};
	struct register_rule cfa;
	struct register_rule registers[ISA_MAX_REGISTERS]; /* a stored copy has only @count */
};

enum rule_flag {
	RULE_IS_PLAIN = 1 << 0,	     /* a register gives the CFA, and all else is saved below it */
	RULE_ROOT_IF_CHILD = 1 << 1, /* a system call's result of 0 means a new thread */
	RULE_IS_FIBER_RETURN = 1 << 2,
	RULE_FOLLOWS_NO_CALL = 1 << 3, /* as a return address, it was put there by hand */
	RULE_IS_SECOND_OPINION = 1 << 4,
	RULE_NEVER_RETURNS = 1 << 5, /* of such a one: no path leads out of the function */
	RULE_IS_IN_DOUBT = 1 << 6,   /* a debug file, which was not at hand, may state another */
	RULE_KEEPS_FP = 1 << 7,	     /* by convention, a saved frame pointer is a record */
};

/* Whether code returns here without having been called from here. */
static inline bool rule_is_trampoline(const struct frame_rule *rule)
{
	return rule->kind == RULE_SIGNAL || rule->flags & RULE_IS_FIBER_RETURN;
}

static inline void rule_add(struct frame_rule *rule, struct register_rule added)
{
	rule->registers[rule->count++] = added;
}

/* The index of the rule for @reg, or -1. */
static inline int rule_find(const struct frame_rule *rule, u8 reg)
{
	for (int i = 0; i < rule->count; i++)
		if (rule->registers[i].reg == reg)
			return i;
	return -1;
}

static inline size_t rule_stored_size(const struct frame_rule *rule)
{
	return offsetof(struct frame_rule, registers) + rule->count * sizeof(struct register_rule);
}

/* Sets RULE_IS_PLAIN where it holds. Only for a rule that does not restore the stack pointer. */
void rule_mark_plain(struct frame_rule *rule);

/* Turns @frame into its caller. After a failure it holds nothing of use. */
enum step_result rule_apply(const struct frame_rule *rule, struct unwind_frame *frame,
			    struct snapshot *snapshot);
