/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/tally.h"

/* What fell on one function in one capture, with the sums that say how sure that is. */
struct amount {
	struct tally tally;
	double squares;	    /* of the samples' weights */
	double run_squares; /* of each run's weight */
	u64 run_weight;	    /* so far in @run */
	u32 run;
};

/* What holds for all amounts of a capture. */
struct survey {
	u32 runs;	      /* at least 1 */
	double sample_weight; /* of a typical sample: what an amount without any may hide */
	double whole;	      /* the weight of all samples of a run */
	double missing;	      /* lost samples for each one that was kept */
};

/* An amount for each run before and after, and the interval of their difference. */
struct change {
	double before;
	double after;
	double low;
	double high;
};

/* All of a run must be added before the next. */
void amount_add(struct amount *amount, u32 run, struct tally tally, double squares);

/*
 * The interval misses the true difference with a probability of about @risk at most. It allows for
 * sampling, for the spread between runs, and for a drift between the captures that they cannot
 * show: @drift is its standard deviation in each, as a fraction of the amount. Where there are
 * no runs to measure a spread by, a small one is assumed.
 */
struct change change_estimate(const struct amount amounts[2], const struct survey surveys[2],
			      double risk, double drift);

/* What |Student's t| exceeds with the probability @risk; with 0 @degrees, the normal's. */
double critical_value(double risk, u32 degrees);

static inline double change_size(const struct change *change)
{
	return change->after - change->before;
}

static inline bool change_is_real(const struct change *change)
{
	return change->low > 0 || change->high < 0;
}
