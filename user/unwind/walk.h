/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks from a sample's registers up its user stack, frame by frame, without any I/O. */
#pragma once

#include "unwind/pc_lookup.h"
#include "unwind/stack_end.h"

/*
 * Each adds the callers of @leaf, which is at the user program counter: from the snapshot in
 * @stack, or from its frame-pointer chain. The work is bounded by the size of @stack.
 */
enum stack_end walk_snapshot(const struct sample_stack *stack, const struct isa *isa,
			     struct pc_info leaf, const struct pc_lookup *lookup,
			     struct backtrace *backtrace);
enum stack_end walk_chain(const struct sample_stack *stack, const struct isa *isa,
			  struct pc_info leaf, const struct pc_lookup *lookup,
			  struct backtrace *backtrace);

/* Looks up the leaf and adds it, then does as walk_snapshot(). This is the quickest way. */
enum stack_end walk_from_leaf(const struct sample_stack *stack, const struct isa *isa,
			      const struct pc_lookup *lookup, struct backtrace *backtrace);
