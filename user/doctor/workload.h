/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

/* Code whose profile is known. It runs in a forked child, where it has the parent's addresses. */

#define WORKLOAD_HEAVY_SHARE 0.75
#define WORKLOAD_MAX_GAPS 65536

enum workload_part {
	PART_LIGHT,
	PART_HEAVY,
	PART_SLED,
	PART_OTHER,
};

/* How long the workload was kept from reading the clock, each time that it was. */
struct gaps {
	u64 from_ns;
	u64 until_ns;
	u64 step_ns; /* between two readings when nothing interferes */
	u32 count;
	u32 lengths_ns[WORKLOAD_MAX_GAPS];
};

/* Works 1:3 in two copies of one loop, in irregular turns, for @cpu_ns of CPU time. */
void workload_ratio(u64 cpu_ns);
/* Runs a long straight loop, whose only branch is its last instruction. */
void workload_sled(u64 cpu_ns);
void workload_gaps(u64 cpu_ns, struct gaps *gaps);

enum workload_part workload_part(u64 ip);
/* For an @ip in the sled: how many instructions it lies after the branch. */
u32 workload_skid(u64 ip);

/* What one of @samples interrupts took, if they caused the longest gaps; 0 if that cannot be told.
 */
u64 gaps_cost_ns(struct gaps *gaps, u64 samples);
