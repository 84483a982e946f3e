/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures the time that perf takes to copy a stack, which its clocks charge to the program. */
#pragma once

#include "base/types.h"

/*
 * The nanoseconds to copy PERF_MAX_STACK_SIZE bytes with warm caches, so a low estimate; 0 if the
 * kernel refuses the trial. It locks a ring for a moment, so call it before the samples get theirs.
 */
u64 copy_cost_measure(void);
