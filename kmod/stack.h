/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writes the current task's call chains, registers and stack bytes into a record, in any context.
 *
 * User space can write to the ring, so nothing that steers this code is read back from there.
 */
#pragma once

#include <linux/percpu.h>
#include <linux/sizes.h>

#include "settings.h"

/* Made first, so that the record can be claimed before it is written. */
struct stack_plan {
	u32 min_size; /* the bytes needed to say anything */
	u32 max_size; /* the bytes needed to say everything */

	struct pt_regs *kernel_regs; /* NULL without a kernel chain */
	struct pt_regs *user_regs;   /* NULL without user state */
	const struct walker *walker; /* NULL without a walk, whose output is in the sizes */
	bool with_interrupted;	     /* the kernel chain starts with the interrupted address */
	bool top_is_known;
	bool is_main_stack;
	u8 cut; /* the enum blip_cut for a snapshot that gets to @end */
	u32 max_user_frames;
	unsigned long start; /* of the snapshot */
	unsigned long end;
};

struct stack_plan stack_plan(const struct settings *settings, struct pt_regs *regs,
			     u16 sample_flags);

/* Whether writing it may take longer than stopping and restarting the counters. */
static inline bool stack_is_slow(const struct stack_plan *plan)
{
	return plan->kernel_regs || plan->max_size > SZ_2K || plan->walker;
}

/* Writes a struct blip_stack and what fits of the rest before @limit, and returns the end. */
void *stack_write(const struct stack_plan *plan, void *to, void *limit);

/*
 * The time that each CPU has spent on storing stacks, for any recording. It grows with the depth of
 * the sampled code, so no clock and no running time may include it. Interrupts are off.
 */
DECLARE_PER_CPU(u64, blip_stack_time_ns);

static inline u64 stack_time_ns(void)
{
	return this_cpu_read(blip_stack_time_ns);
}

/* @before_ns is stack_time_ns() as the work began, so that an NMI within it is not added twice. */
static inline void stack_time_add(u64 before_ns, u64 spent_ns)
{
	this_cpu_write(blip_stack_time_ns, before_ns + spent_ns);
}
