/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures what perf's copy of a stack costs the program, since its clocks run on through that. */
#pragma once

#include "base/types.h"

/*
 * The nanoseconds for PERF_MAX_STACK_SIZE bytes with warm caches, so rather too few; 0 if the
 * kernel refuses the trial. It needs a ring for a moment, so it comes before those of the samples.
 */
u64 copy_cost_measure(void);
