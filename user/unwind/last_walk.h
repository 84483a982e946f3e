/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Remembers the frames of the last walk. A stack mostly has the same outer frames as the one
 * before, and the words that they were found from can be compared all at once, without any rule.
 */
#pragma once

#include "unwind/pc_lookup.h"

#define LAST_WALK_FRAMES 512

/* A frame at a call, and the two words that its step reads. They may be the same one. */
struct walked_frame {
	u64 sp;
	u64 fp;
	u64 slots[2];
	u64 words[2];
};

/* Zero it to start. */
struct last_walk {
	u64 stamp;
	u64 address_mask;
	/* The frames from @first on, leaf first. The one after them is where their steps led. */
	size_t first;
	struct walked_frame frames[LAST_WALK_FRAMES + 1];
	u64 pcs[LAST_WALK_FRAMES + 1];
	u32 locations[LAST_WALK_FRAMES];
	/* For the walk that is under way to note its frames in. */
	struct walked_frame fresh[LAST_WALK_FRAMES];
};

/* Frames of the last walk whose steps would lead the same way now. */
struct walk_span {
	size_t first;
	size_t end;
};

/* Those in @extent that are not below @sp. */
struct walk_span last_walk_match(struct last_walk *last, u64 stamp, u64 address_mask,
				 const struct stack_extent *extent, u64 sp);
/* Puts the @count fresh frames, with which @backtrace ends, before the frame at @index. */
void last_walk_prepend(struct last_walk *last, size_t index, size_t count,
		       const struct backtrace *backtrace);
/* Appends the frames of @span to @backtrace. */
void last_walk_copy(const struct last_walk *last, struct walk_span span, bool wants_sps,
		    struct backtrace *backtrace);
