/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast path of a walk: follows cached rules that need only the stack and frame pointers. */
#pragma once

#include "unwind/pc_lookup.h"
#include "unwind/stack_end.h"

#define RULE_CACHE_BITS 14

enum cached_rule_kind {
	CACHED_STEP,
	CACHED_LEAF_STEP, /* the return address is in the link register */
	CACHED_ROOT,
	CACHED_NO_BINARY,
	CACHED_NONE,
};

/* The offsets of slots are from the CFA. */
struct cached_rule {
	u64 pc;
	u64 stamp; /* of the struct pc_lookup, inverted for a leaf; 0 in a free entry */
	u32 location;
	s32 cfa_offset;
	u16 saved_size;
	s16 return_offset;
	s16 fp_offset; /* 0 if the frame pointer stays */
	u8 kind;       /* enum cached_rule_kind */
	bool is_from_fp;
};

/* Zero it to start. */
struct rule_cache {
	struct cached_rule entries[1 << RULE_CACHE_BITS];
};

struct cached_frame {
	u64 pc;
	u64 sp;
	u64 fp;
};

/*
 * If such rules lead to the root or to a missing binary, as most do, these add the frames and set
 * @end. Otherwise they add nothing. The first adds the callers of @frame, which is at a call;
 * @signature masks the pointer-authentication code. The second adds the leaf too.
 */
bool rule_cache_walk(const struct isa *isa, struct cached_frame frame,
		     const struct stack_extent *extent, u64 signature,
		     const struct pc_lookup *lookup, struct backtrace *backtrace,
		     enum stack_end *end);
bool rule_cache_walk_all(const struct sample_stack *stack, const struct isa *isa,
			 const struct pc_lookup *lookup, struct backtrace *backtrace,
			 enum stack_end *end);
