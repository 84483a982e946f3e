/* SPDX-License-Identifier: GPL-2.0-only */
/* The reasons why a call stack has no more frames, and their words for reports. */
#pragma once

#include "capture/types/sample.h"

enum stack_end {
	STACK_END_ROOT,		 /* the outermost frame of a thread or fiber, or a kernel thread */
	STACK_END_NOT_RECORDED,	 /* the sample has no stack */
	STACK_END_CHAIN,	 /* the last frame of a frame-pointer chain, which proves no root */
	STACK_END_NO_USER_STACK, /* the kernel's root, in a task that exec or exit has left none */

	/* From here on, callers are known to be missing. */
	STACK_END_CUT_REQUEST, /* this and the next four follow enum stack_cut */
	STACK_END_CUT_SOURCE,
	STACK_END_CUT_RING,
	STACK_END_CUT_FAULT,
	STACK_END_CUT_UNKNOWN_TOP,
	STACK_END_ABSENT_PAGE,	/* a page inside the snapshot was not in memory */
	STACK_END_OTHER_STACK,	/* the callers are on a stack that was not copied */
	STACK_END_SWITCH,	/* the same, where Go's runtime has changed stacks */
	STACK_END_NO_RULE,	/* neither call-frame information nor a sound frame pointer */
	STACK_END_JIT_FRAME,	/* generated code whose frame pointer may still be its caller's */
	STACK_END_JIT_NO_CHAIN, /* generated code that keeps no frame pointer */
	STACK_END_NO_BINARY,	/* the binary that holds the rules was not found */
	STACK_END_NO_MAPPING,	/* at the sampled address */
	STACK_END_GAP,		/* this and the next three follow enum gap_cause */
	STACK_END_DAMAGED,
	STACK_END_UNWRITTEN,
	STACK_END_OVERWRITTEN,
	STACK_END_BAD_FRAME,	/* the rules lead outside all code, or not up the stack */
	STACK_END_PRUNED,	/* they lead to a word that the collector did not keep */
	STACK_END_REGISTER_SET, /* a kind of task that blip cannot unwind */
	STACK_END_FROM_PROC,	/* the next step needs a register that /proc does not show */
	STACK_END_SKID,	     /* the interrupt's stack does not prove an exact address's callers */
	STACK_END_SKID_MODE, /* that interrupt came in another mode, and has no stack to show */
	STACK_END_NO_INTERRUPT, /* PEBS recorded the sample, and no interrupt took its stack */

	/* These lack callers in their middle, where a frame stands for them. */
	STACK_END_KERNEL_SKID, /* as STACK_END_SKID, in the kernel */
	STACK_END_FRAMELESS,   /* the frame pointers of a precise sample skip a caller */
	STACK_END_SWITCH_GAP,  /* as STACK_END_SWITCH, but the outer callers are known */
	STACK_END_COUNT,
};

struct stack_end_text {
	const char *key;    /* for scripts: "no_rule" */
	const char *cause;  /* completes "N stacks are cut because ..." */
	const char *remedy; /* an instruction that helps in every such case, or NULL */
};

const struct stack_end_text *stack_end_text(enum stack_end end);

/* To and from the chain_end of an unwound stack. Only an end that a walk gives has one. */
u8 stack_end_to_stored(enum stack_end end);
enum stack_end stack_end_from_stored(u8 chain_end);

static inline bool stack_end_lacks_callers(enum stack_end end)
{
	return end >= STACK_END_CUT_REQUEST;
}

/* Whether the stack is to be shown as starting with [truncated]. */
static inline bool stack_end_is_early(enum stack_end end)
{
	return stack_end_lacks_callers(end) && end < STACK_END_KERNEL_SKID;
}

/* Whether the walk has taken something for a return address that is none. */
static inline bool stack_end_is_astray(enum stack_end end)
{
	return end == STACK_END_BAD_FRAME || end == STACK_END_PRUNED;
}

static inline enum stack_end stack_end_of_cut(enum stack_cut cut)
{
	/* A capture of a later version may have more reasons. */
	if (cut > STACK_CUT_UNKNOWN_TOP)
		return STACK_END_CUT_SOURCE;
	return STACK_END_CUT_REQUEST + (cut - STACK_CUT_REQUEST);
}

static inline bool stack_end_is_short_of_bytes(enum stack_end end)
{
	return end >= STACK_END_CUT_REQUEST && end <= STACK_END_ABSENT_PAGE;
}
