/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries a walk past the end of a partial snapshot, along the kernel's frame-pointer chain. */
#pragma once

#include "unwind/pc_lookup.h"

/* The last frame that the snapshot gave. A register that is not known is 0. */
struct chain_joint {
	const struct frame_rule *rule;
	u64 sp;
	u64 fp;
};

/*
 * Adds the callers of @joint if the user chain of @stack passes through its frame, for as long as
 * their rules say that they keep frame pointers. True if they reach the root.
 */
bool frame_chain_carry_on(const struct sample_stack *stack, const struct isa *isa,
			  const struct chain_joint *joint, const struct pc_lookup *lookup,
			  struct backtrace *backtrace);
