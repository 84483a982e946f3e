/* SPDX-License-Identifier: GPL-2.0-only */
/* Pairs the events, modules and functions of two captures, also across builds. */
#pragma once

#include "analyze/diff/side.h"

#define DIFF_NO_ROW UINT32_MAX

/* A function or a module, of either side or both. */
struct matched_row {
	const char *name;
	const char *modules[DIFF_SIDES]; /* NULL where it has no counterpart */
	bool inlined;			 /* every occurrence was an inlined call */
};

struct frame_matches {
	GArray *rows;
	u32 *frame_rows[DIFF_SIDES]; /* by frame; DIFF_NO_ROW for FRAME_TRUNCATED */
	GStringChunk *names;
};

/* Sets the event of each side and of its dataset. Fails if they have none in common. */
bool events_match(struct diff_side sides[DIFF_SIDES], GError **error);
/* Call after both passes. frame_matches_deinit() also accepts a zeroed structure. */
void frame_matches_init(struct frame_matches *matches, const struct diff_side sides[DIFF_SIDES],
			bool by_module);
void frame_matches_deinit(struct frame_matches *matches);
