/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures what blurs all amounts of a capture: its sampling, its runs and its machine's load. */
#pragma once

#include "analyze/diff/estimate.h"
#include "analyze/diff/side.h"

/* Returns the drift to allow for: @drift, or if that is negative a default that suits the runs. */
double noises_measure(struct capture_noise noises[DIFF_SIDES],
		      const struct diff_side sides[DIFF_SIDES], double drift);
