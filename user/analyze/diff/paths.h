/* SPDX-License-Identifier: GPL-2.0-only */
/* Judges which call paths of a comparison have really changed, for its flame graph. */
#pragma once

#include "analyze/diff/diff.h"

/* Below this share of the samples, a call path is not judged. */
#define DIFF_PATH_LEAST_SHARE 0.0005

struct path_change {
	u32 parent; /* 1 + the index of the path without its last frame, or 0 */
	u32 frame;
	int sign; /* 1 or -1 if the change is real, 0 if it is noise */
};

/*
 * A profile with the cells of both sides, in their order and with the side as LABEL_EVENT. The
 * frames of its stacks are indexes of rows, and the number of rows stands for FRAME_TRUNCATED.
 * Empties the stacks of the sides, to make room.
 */
struct profile *diff_profiles_merge(const struct diff *diff);

/*
 * The call paths from the roots, or from the leaves, that have really changed, and those that lead
 * to them. The verdicts of one result hold at once with the confidence of the comparison.
 */
GArray *diff_paths_judge(const struct diff *diff, const struct profile *merged, bool from_leaves);
