/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows the threads of each process that uses OpenMP through time: which of them spin, and to
 * which parallel region their time goes. What a sample shows holds until the thread's next one.
 */
#pragma once

#include "analyze/waits/parallel_regions.h"
#include "analyze/waits/sighting.h"

/* Threads that have a CPU or want one, only to spin. */
struct spinners {
	u32 running;
	u32 ready;
};

/* Time goes into @regions. Both arguments must outlive the result. */
struct teams *teams_new(const struct thread_table *threads, struct parallel_regions *regions);
void teams_free(struct teams *teams);

/* Learns the part that a thread plays, from a sighting at any time. */
void teams_learn(struct teams *teams, u32 thread, const struct sighting *sighting);

/* These three are called in the order of time. */
void teams_begin_interval(struct teams *teams, u32 thread, u64 time_ns, enum thread_state state,
			  const struct sighting *sighting);
void teams_end_interval(struct teams *teams, u32 thread, u64 time_ns);
/* Returns whether the sample is of spinning. */
bool teams_add_sample(struct teams *teams, u32 thread, u64 time_ns, u64 weight_ns,
		      const struct sighting *sighting);

struct spinners teams_spinners(const struct teams *teams);
