/* SPDX-License-Identifier: GPL-2.0-only */
/* Loops whose profile is known. They run in a forked child, at the parent's addresses. */
#pragma once

#include "base/types.h"

#define LOOPS_HEAVY_SHARE 0.75
#define LOOPS_MAX_GAPS 65536

enum known_loop {
	LOOP_LIGHT,
	LOOP_HEAVY,
	LOOP_SLED,
	LOOP_OTHER,
};

/* Pauses between two readings of the clock in a tight loop, as interrupts cause them. */
struct gaps {
	u64 from_ns;
	u64 until_ns;
	u64 step_ns; /* between two readings when nothing interferes */
	u32 count;
	u32 lengths_ns[LOOPS_MAX_GAPS];
};

/* Splits @cpu_ns of CPU time 1:3 between two copies of one loop, in irregular turns. */
void loops_run_ratio(u64 cpu_ns);
/* Runs the sled: a long straight loop, whose only branch is its last instruction. */
void loops_run_sled(u64 cpu_ns);
void loops_run_gaps(u64 cpu_ns, struct gaps *gaps);

enum known_loop known_loop_at(u64 ip);
/* For an @ip in the sled: how many instructions it lies after the branch. */
u32 sled_skid(u64 ip);

/* What each of @samples interrupts took, if they caused the longest gaps; 0 if unknown. */
u64 gaps_cost_ns(struct gaps *gaps, u64 samples);
