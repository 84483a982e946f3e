// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/report/spread.h"

/* Welford's update, for @times equal values at once. */
static void spread_add_times(struct spread *spread, u64 weight, u32 times)
{
	double distance = (double)weight - spread->mean;
	double fraction = (double)times / (spread->count + times);

	spread->least = spread->count ? MIN(spread->least, weight) : weight;
	spread->most = MAX(spread->most, weight);
	spread->mean += distance * fraction;
	spread->squares += distance * distance * spread->count * fraction;
	spread->count += times;
}

void spread_add(struct spread *spread, u64 weight)
{
	spread_add_times(spread, weight, 1);
}

void spread_pad(struct spread *spread, u32 count)
{
	if (count > spread->count)
		spread_add_times(spread, 0, count - spread->count);
}

double spread_deviation(const struct spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1)) : 0;
}
