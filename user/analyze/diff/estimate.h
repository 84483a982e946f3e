/* SPDX-License-Identifier: GPL-2.0-only */
/* Estimates the interval of a change between two captures from what is known of their noise. */
#pragma once

#include "analyze/sample_origin.h"
#include "analyze/tally.h"

/* How far a sample is the program's doing, and how far the machine's. */
struct attribution {
	double own;	  /* the fraction that is surely the program's and not the machine's */
	double contended; /* the fraction of @own whose cost the machine's load may have set */
	bool in_kernel;
};

/* What fell on one function in one capture, with the sums that say how sure that is. */
struct amount {
	struct tally tally;
	/* The members below count only the program's own fraction of each sample. */
	double own;
	double in_kernel;
	double contended;
	double squares;	    /* the sum of the samples' squared weights */
	double run_squares; /* the sum of the runs' squared weights */
	double run_weight;  /* the weight so far in @run */
	u32 run;
};

/* What holds for all amounts of a capture. */
struct capture_noise {
	u32 runs;	       /* at least 1 */
	double sample_weight;  /* of a typical sample: what an amount without any may hide */
	double whole;	       /* the mean weight of all samples of a run */
	double missing;	       /* lost samples for each one that was kept */
	double count_variance; /* the variance of the number of samples, divided by Poisson's */
	double load;	       /* the share of interrupts and preemption */
	double unseen_load;    /* the share of @load that no sample in the kernel shows */
	double interrupted;    /* the share of stolen time, and of interrupts by their rate */
	double stray_weight;   /* per run: interrupts that may pass for the program's work */
	double run_drift;      /* the drift that the runs suggest, or 0 */
	u32 run_drift_degrees; /* the degrees of freedom of @run_drift */
	struct attribution attributions[ORIGIN_COUNT];
};

/* The mean amounts per run before and after, and the interval of the program's own change. */
struct change {
	double before;
	double after;
	double low;
	double high;
	double load; /* as much of the change as the machine's load may have caused */
};

/* Add all samples of one run before any of the next. */
void amount_add(struct amount *amount, u32 run, struct tally tally, double squares,
		const struct attribution *attribution);

/* The runs' standard deviation over their mean, less @sampling times Poisson's variance. */
double amount_variation(const struct amount *amount, u32 runs, double sampling);

/*
 * The interval misses the true difference with a probability of about @risk at most. It allows for
 * sampling, for the spread between runs, for a difference in load, and for a drift between the
 * captures: @drift is its standard deviation in each, as a fraction of the amount, unless their
 * runs suggest more. Where there are no runs to measure a spread by, a small one is assumed.
 */
struct change change_estimate(const struct amount amounts[2], const struct capture_noise noises[2],
			      double risk, double drift);

static inline double change_size(const struct change *change)
{
	return change->after - change->before;
}

static inline bool change_is_real(const struct change *change)
{
	return change->low > 0 || change->high < 0;
}

static inline u64 amounts_samples(const struct amount amounts[2])
{
	return amounts[0].tally.samples + amounts[1].tally.samples;
}
