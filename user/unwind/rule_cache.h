/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast path of a walk: follows cached rules that need only the stack and frame pointers. */
#pragma once

#include "unwind/last_walk.h"
#include "unwind/stack_end.h"

#define RULE_CACHE_BITS 14
#define LEAF_CACHE_BITS 13

enum cached_rule_kind {
	CACHED_STEP,
	CACHED_LEAF_STEP, /* the return address is in the link register */
	CACHED_ROOT,
	CACHED_NO_BINARY,
	CACHED_NONE,
	CACHED_CUT, /* of no rule: the last frame's return address lies beyond the extent */
};

/* The offsets of slots are from the CFA. */
struct cached_rule {
	u64 pc;
	u64 stamp; /* of the struct pc_lookup; 0 in a free entry */
	u32 location;
	s32 cfa_offset;
	u16 saved_size;
	s16 return_offset;
	s16 fp_offset; /* @return_offset if the frame pointer stays */
	u8 kind;       /* enum cached_rule_kind */
	bool is_from_fp;
};

/* Zero it to start. */
struct rule_cache {
	/* The leaves come after the return addresses, which their great number would push out. */
	struct cached_rule entries[(1 << RULE_CACHE_BITS) + (1 << LEAF_CACHE_BITS)];
	struct last_walk last;
};

struct cached_frame {
	u64 pc;
	u64 sp;
	u64 fp;
};

/*
 * If such rules lead to the root, to a missing binary or to where the copy was cut, as most do,
 * these add the frames and set @end. Otherwise they add nothing. The first adds the callers of
 * @frame, which is at a call in @extent. The second adds the leaf too.
 */
bool rule_cache_walk(const struct sample_stack *stack, const struct isa *isa,
		     struct cached_frame frame, const struct stack_extent *extent,
		     const struct pc_lookup *lookup, struct backtrace *backtrace,
		     enum stack_end *end);
bool rule_cache_walk_all(const struct sample_stack *stack, const struct isa *isa,
			 const struct pc_lookup *lookup, struct backtrace *backtrace,
			 enum stack_end *end);
