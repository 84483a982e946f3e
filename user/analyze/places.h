/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"

/*
 * A hit's frames, grouped for the formats that want addresses. A place is a location with its
 * inlined calls, or a label: a frame that is no code, such as [truncated].
 */

#define PLACE_TRUNCATED 1

/* Fills @places, an array of u32, leaf first. There is at least one. */
void places_of_hit(struct scan *scan, const struct resolved_sample *resolved, GArray *places);

/* NULL for a label. */
const struct location *place_location(struct scan *scan, u32 place);
u32 place_frame_count(struct scan *scan, u32 place);
/* The innermost is 0. */
const struct frame *place_frame(struct scan *scan, u32 place, u32 index);
/* Of a location in a binary. */
u64 location_file_offset(struct scan *scan, const struct location *location);
