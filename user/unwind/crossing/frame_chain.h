/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries a walk past the end of a snapshot, along a chain of frame pointers that
 * passes through. */
#pragma once

#include "unwind/pc_lookup.h"
#include "unwind/crossing/task_stack.h"

/* The last frame that was found. A register that is not known is 0. */
struct chain_joint {
	const struct frame_rule *rule;
	u64 sp;
	u64 fp;
	u64 pc;
	u64 link;
	bool interrupted;
};

/* Return addresses, leaf first. */
struct frame_chain {
	const u64 *addrs;
	u32 count;
	u32 stride; /* in words */
};

/* A walk along a chain. */
struct chain_walk {
	const struct sample_stack *stack;
	const struct isa *isa;
	const struct pc_lookup *lookup;
	struct backtrace *backtrace;
	u32 leaf_depth; /* of @backtrace when it ended with the leaf */
	bool has_gap;	/* a frame has been added that stands for unknown callers */
};

/* What @task or else the kernel has read from @joint's frame pointer on. Empty if neither has. */
struct frame_chain frame_chain_at(const struct chain_walk *walk, const struct task_stack *task,
				  const struct chain_joint *joint);

/*
 * Adds the callers of @joint from @chain for as long as their rules say that they keep frame
 * pointers, and leaves the last one in @joint.
 */
void frame_chain_follow(struct chain_walk *walk, struct frame_chain chain,
			struct chain_joint *joint);

/*
 * For a stack that is only a chain, whose last frame so far has @rule, a RULE_SWITCH: whether entry
 * @index is a caller's. If so, adds what the chain has skipped.
 */
bool frame_chain_cross_at(struct chain_walk *walk, const struct frame_rule *rule, u32 index);

/* The address of the frame below the last one, which a walk has added; or 0. */
u64 frame_chain_callee_pc(const struct chain_walk *walk);
/* See switch_rule.h. NULL outside code. */
const struct frame_rule *frame_chain_evidence(const struct chain_walk *walk, u64 pc);
/* Whether @return_addr follows a call of the function at @entry_addr. */
bool frame_chain_is_call_of(const struct chain_walk *walk, u64 return_addr, u64 entry_addr);
void frame_chain_add_gap(struct chain_walk *walk);
