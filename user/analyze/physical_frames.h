/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample's stack with one entry for each address, as the formats that want addresses take it. */
#pragma once

#include "analyze/frames.h"
#include "analyze/resolved_sample.h"

/*
 * A physical frame is a location with the calls that are inlined there, or a pseudo-frame such as
 * [truncated]. Its id is that of the location or the frame, and below it this bit.
 */
#define PHYSICAL_IS_PSEUDO 1
#define PHYSICAL_TRUNCATED (FRAME_TRUNCATED << 1 | PHYSICAL_IS_PSEUDO)

/* Fills @ids, an array of u32, leaf first. There is at least one. */
void physical_frames_list(struct frames *frames, const struct resolved_sample *resolved,
			  GArray *ids);

/* NULL for a pseudo-frame. */
const struct location *physical_frame_location(struct frames *frames, u32 id);
/* How many frames it holds, and each of them from the innermost on. */
u32 physical_frame_depth(struct frames *frames, u32 id);
const struct frame *physical_frame_get(struct frames *frames, u32 id, u32 index);
/* Of a location in a binary. */
u64 location_file_offset(struct resolver *resolver, const struct location *location);
