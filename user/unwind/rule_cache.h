/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/frame.h"
#include "unwind/walk.h"

/*
 * Most stacks lead to their root through plain rules that need only the stack and frame pointers.
 * Such a stack is walked without its other registers, from a cache of those rules by address.
 */

#define SHORTCUT_BITS 12

enum shortcut_kind {
	SHORTCUT_NONE,
	SHORTCUT_FROM_SP,
	SHORTCUT_FROM_FP,
	SHORTCUT_ROOT,
};

/* Distances are down from the CFA. */
struct shortcut {
	u64 pc;
	u64 stamp; /* of the site map; 0 in a free entry */
	u32 location;
	s32 cfa_offset;
	u16 saved_size;
	u16 return_distance;
	u16 fp_distance; /* 0 if the frame pointer stays */
	u8 kind;	 /* enum shortcut_kind */
};

/* Zero it to start. */
struct shortcuts {
	struct shortcut entries[1 << SHORTCUT_BITS];
};

/*
 * Adds the callers of @frame if it gets to the root, and otherwise nothing. @signature has the bits
 * of a return address that are no part of it.
 */
bool shortcut_walk(const struct frame *frame, const struct stack_extent *extent, u64 signature,
		   const struct site_map *map, struct trail *trail);
