/* SPDX-License-Identifier: GPL-2.0-only */
/* Leads a walk on where the callers are outside its snapshot: on another stack, or past the cut. */
#pragma once

#include "unwind/crossing/frame_chain.h"

/* Set @chain to start. It must stay where it is. */
struct crossing {
	struct chain_walk chain;
	bool has_begun;
	bool has_switched;
	struct task_stack task;
	u64 task_sp;   /* where the next SWITCH_OFF_TASK may have its stack pointer */
	u64 task_call; /* a return address in it, if a callback has told @task_sp */
};

/* What a walk steps with. */
struct crossed_frame {
	struct unwind_frame *frame;
	struct snapshot *snapshot;
	struct pc_info *found;
};

/*
 * For a walk that has stopped at @joint because of @end. May add callers. Returns true if it has
 * then set @to to the next one, which is left to add; otherwise it has made @end final.
 */
bool crossing_step(struct crossing *crossing, struct chain_joint joint, struct crossed_frame to,
		   enum stack_end *end);
