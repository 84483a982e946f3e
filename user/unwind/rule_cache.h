/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/frame.h"
#include "unwind/walk.h"

/*
 * Most stacks lead to their root through plain rules that need only the stack and frame pointers.
 * Such a stack is walked without its other registers, from a cache of those rules by address.
 */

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
	u64 stamp; /* of the site map; 0 in a free entry */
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
 * Adds the callers of @frame if it gets to the root, and otherwise nothing. @signature has the bits
 * of a return address that are no part of it.
 */
bool rule_cache_walk(const struct frame *frame, const struct stack_extent *extent, u64 signature,
		     const struct site_map *map, struct trail *trail);
