/* SPDX-License-Identifier: GPL-2.0-only */
/* Expands one stack after another into frames, and keeps those that each shares with the last. */
#pragma once

#include "analyze/frames.h"
#include "analyze/resolved_sample.h"

/* Zero it to start. */
struct frame_list {
	u32 *frames; /* they grow down from the last, which is FRAME_TRUNCATED */
	u32 capacity;
	u32 *depths; /* by a number of locations from the root: how many frames they have */
	u32 depths_capacity;
	u64 stack_number; /* of the last stack, if the next may share its frames; or 0 */
	bool was_cut;
	u64 count;
};

void frame_list_deinit(struct frame_list *list);

/*
 * Sets the frames of @resolved: for a wait its @pseudo_frames, then those of the locations that are
 * not hidden. Returns false if the module filter leaves none of the latter.
 */
bool frame_list_fill(struct frame_list *list, struct frames *frames,
		     struct resolved_sample *resolved, const u32 *pseudo_frames);
