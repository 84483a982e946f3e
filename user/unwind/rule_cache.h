/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast path of a walk: follows cached rules that need only the stack and frame pointers. */
#pragma once

#include "unwind/pc_lookup.h"

#define RULE_CACHE_BITS 12

enum cached_rule_kind {
	CACHED_NONE,
	CACHED_FROM_SP,
	CACHED_FROM_FP,
	CACHED_ROOT,
};

/* Distances are down from the CFA. */
struct cached_rule {
	u64 pc;
	u64 stamp; /* of the struct pc_lookup; 0 in a free entry */
	u32 location;
	s32 cfa_offset;
	u16 saved_size;
	u16 return_distance;
	u16 fp_distance; /* 0 if the frame pointer stays */
	u8 kind;	 /* enum cached_rule_kind */
};

/* Zero it to start. */
struct rule_cache {
	struct cached_rule entries[1 << RULE_CACHE_BITS];
};

/*
 * Adds the callers of @frame if such rules lead to its root, as most do, and otherwise nothing.
 * @signature masks the pointer-authentication code in a return address.
 */
bool rule_cache_walk(const struct unwind_frame *frame, const struct stack_extent *extent,
		     u64 signature, const struct pc_lookup *lookup, struct backtrace *backtrace);
