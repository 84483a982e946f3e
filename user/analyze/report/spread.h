/* SPDX-License-Identifier: GPL-2.0-only */
/* The mean, range and standard deviation of a weight over the runs of --repeat. */
#pragma once

#include "base/types.h"

/* A zeroed spread is empty and ready for use. */
struct spread {
	u32 count;
	u64 least;
	u64 most;
	double mean;
	double squares; /* the sum of the squared distances from the mean */
};

void spread_add(struct spread *spread, u64 weight);
/* Counts the runs that were not added, up to @count in all, as zero. */
void spread_pad(struct spread *spread, u32 count);
/* The sample standard deviation. */
double spread_deviation(const struct spread *spread);
