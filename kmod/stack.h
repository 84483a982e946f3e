/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of a sample from struct blip_stack on. For the current task, in any context. */
#ifndef BLIP_STACK_H
#define BLIP_STACK_H

#include <linux/sizes.h>
#include <linux/types.h>

struct pt_regs;
struct recording;

struct stack_plan {
	u32 least; /* the bytes needed to say anything */
	u32 most;  /* the bytes needed to say everything */

	struct pt_regs *kernel_regs; /* NULL without a kernel chain */
	struct pt_regs *user_regs;   /* NULL without user state */
	u32 max_user_frames;
	unsigned long start; /* of the snapshot */
	unsigned long end;
	bool top_is_known;
	bool is_main_stack;
	u8 cut; /* if the snapshot gets to @end */
};

void stack_plan(struct stack_plan *plan, const struct recording *recording, struct pt_regs *regs,
		u16 sample_flags);

/* Whether writing it may take longer than stopping and restarting the counters. */
static inline bool stack_is_dear(const struct stack_plan *plan)
{
	return plan->kernel_regs || plan->most > SZ_2K;
}

/* Writes as much as fits before @limit, and returns the end. */
void *stack_write(const struct stack_plan *plan, void *to, void *limit);

#endif
