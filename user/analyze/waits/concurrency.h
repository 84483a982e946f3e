/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures how many threads were active over time, and what ran while CPUs had no work. */
#pragma once

#include "analyze/report/rows.h"
#include "analyze/waits/parallel_regions.h"

/*
 * A thread is active while it runs or is ready to. Time is serial while exactly one is active, so
 * that a busy machine does not make a program look serial. A thread that spins in OpenMP
 * counts neither as running nor as ready.
 */

struct concurrency_level {
	u64 running_ns; /* the time for which exactly this many threads ran */
	u64 active_ns;
};

struct concurrency_bucket {
	u32 capture;
	u64 from_ns; /* after the start of the recording */
	u64 until_ns;
	u64 elapsed_ns; /* the time for which the target existed and was recorded */
	u64 running_ns; /* summed over threads, as are the next two */
	u64 ready_ns;
	u64 spinning_ns;
	u64 serial_ns;
};

struct concurrency_row {
	u32 key; /* the id of a frame, a module or a thread */
	const char *name;
	u64 samples;
	u64 time_ns; /* on a CPU */
	u64 serial_ns;
	double idle_ns;	 /* the time of CPUs without a thread, shared among the running threads */
	double crowd_ns; /* the sum of each sample's time, times the threads that ran then */
};

struct concurrency {
	struct aggregator aggregator;
	struct dataset *data;
	enum grouping_id by;
	u32 cpu_count;
	struct concurrency_bucket all;
	GArray *levels;	 /* struct concurrency_level, by the number of threads */
	GArray *buckets; /* in the order of captures and time */
	GArray *rows;	 /* those with the most idle CPU time first */
	struct parallel_regions regions;
	struct trust trust;
	struct row_context context;
	struct sweep *sweep; /* the state of the pass */
};

/* Fails if a capture has no context switches. */
struct concurrency *concurrency_new(struct dataset *data, enum grouping_id by, GError **error);
void concurrency_free(struct concurrency *concurrency);

typedef struct concurrency Concurrency;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Concurrency, concurrency_free)

static inline double row_mean_running(const struct concurrency_row *row)
{
	return row->time_ns ? row->crowd_ns / (double)row->time_ns : 0;
}

static inline double bucket_mean_running(const struct concurrency_bucket *bucket)
{
	return share_of(bucket->running_ns, bucket->elapsed_ns);
}

static inline double bucket_serial_share(const struct concurrency_bucket *bucket)
{
	return share_of(bucket->serial_ns, bucket->elapsed_ns);
}

/* How many of the first rows pass the limits of @options. */
u32 concurrency_shown_rows(const struct concurrency *concurrency,
			   const struct report_options *options);
