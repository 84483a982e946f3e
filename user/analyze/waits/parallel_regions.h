/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums the time of OpenMP's threads by parallel region, and finds how unevenly each was loaded. */
#pragma once

#include "analyze/report/rows.h"
#include "analyze/trust/trust.h"
#include "analyze/waits/region_name.h"
#include "analyze/waits/sighting.h"

/* All but the first are summed over threads. */
enum region_time {
	TIME_ELAPSED,
	TIME_WORKERS, /* for which workers existed */
	TIME_IDLE,    /* for which they surely took no part */
	TIME_STARVED, /* for which threads wanted a CPU, to work or to spin */
	TIME_SAMPLED, /* work and overhead by the weights of samples, so without stolen time */
	TIME_SPIN,    /* this and the next: without work */
	TIME_SLEEP,
	TIME_WORK, /* this and the rest: with work to do */
	TIME_OVERHEAD,
	TIME_READY,
	TIME_BLOCKED,
	TIME_LOCK_SPIN,
	TIME_LOCK_SLEEP,
	TIME_COUNT,
};

#define REGION_UNKNOWN 0

struct region_key {
	u32 region; /* the site or the body, as a sighting has them, that was seen last */
	u32 clue;
	u32 thread;
	u32 is_worker; /* or else it starts regions */
};

struct parallel_region {
	struct region_name name;
	double threads;
	double times[TIME_COUNT]; /* in ns */
	double imbalance;	  /* the share of its threads' time in which they had no work */
	double gain_ns;		  /* how much sooner it would end if they never lacked any */
	bool is_starved; /* its threads lacked CPUs, so those two compare only their CPU times */
};

struct parallel_regions {
	GArray *rows; /* struct parallel_region, with the greatest gain first */
	/* The CPU time of the processes that use OpenMP, and the parts of it that are spinning. */
	double cpu_ns;
	double barrier_spin_ns;
	double lock_spin_ns;
	double idle_spin_ns;

	struct region_sums *sums;
};

void parallel_regions_init(struct parallel_regions *regions, struct dataset *data);
void parallel_regions_deinit(struct parallel_regions *regions);

/* TIME_COUNT times to add to, which are valid until the next call. */
double *parallel_regions_times(struct parallel_regions *regions, struct region_key key);
/* @before is the thread's last sample. Its team @has_stacks if they show who starts regions. */
void parallel_regions_add_sample(struct parallel_regions *regions, const struct sighting *seen,
				 const struct sighting *before, u64 weight_ns, bool has_stacks);
/* Makes the rows, and says in @trust what they lack. */
void parallel_regions_finish(struct parallel_regions *regions, u32 cpu_count, struct trust *trust);

/* How many of the first rows pass the limits of @options. */
u32 parallel_regions_shown(const struct parallel_regions *regions,
			   const struct report_options *options);

static inline u64 ns_of(double time_ns)
{
	return (u64)CLAMP(time_ns, 0, 0x1p62);
}

static inline double parallel_regions_spin_ns(const struct parallel_regions *regions)
{
	return regions->barrier_spin_ns + regions->lock_spin_ns + regions->idle_spin_ns;
}
