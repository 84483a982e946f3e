/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample's stack with one entry for each address, as the formats that want addresses take it. */
#pragma once

#include "analyze/frames.h"
#include "analyze/resolved_sample.h"

/*
 * A physical frame is a location with the calls that are inlined there, or a pseudo-frame such as
 * [truncated]. Its id is the location's id << 1, or the pseudo-frame's id << 1 with this bit set.
 */
#define PHYSICAL_IS_PSEUDO 1
#define PHYSICAL_TRUNCATED (FRAME_TRUNCATED << 1 | PHYSICAL_IS_PSEUDO)

/* Fills @ids, an array of u32, with the sample's physical frames: at least one, leaf first. */
void physical_frames_list(struct frames *frames, const struct resolved_sample *resolved,
			  GArray *ids);

/* NULL for a pseudo-frame. */
const struct location *physical_frame_location(struct frames *frames, u32 id);
/* The number of frames in physical frame @id, and its frame at @index, where 0 is the innermost. */
u32 physical_frame_depth(struct frames *frames, u32 id);
const struct frame *physical_frame_get(struct frames *frames, u32 id, u32 index);
/* The offset of @location in its binary's file, or its address if the binary is not found. */
u64 location_file_offset(struct resolver *resolver, const struct location *location);
