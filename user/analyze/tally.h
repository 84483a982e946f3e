/* SPDX-License-Identifier: GPL-2.0-only */
/* A count of samples with their weight, and the share that one such count is of another. */
#pragma once

#include "base/types.h"

struct tally {
	u64 samples;
	u64 weight; /* the events or nanoseconds that they stand for */
};

/* Below this, the 95% interval of a count is wider than 40% to either side. */
#define FEW_SAMPLES 25

/* The weight saturates, so that even in a forged capture no row outweighs the whole. */
static inline void tally_add(struct tally *sum, struct tally more)
{
	sum->samples += more.samples;
	if (__builtin_add_overflow(sum->weight, more.weight, &sum->weight))
		sum->weight = UINT64_MAX;
}

static inline int tally_compare(struct tally a, struct tally b)
{
	return COMPARE(a.weight, b.weight) ?: COMPARE(a.samples, b.samples);
}

static inline bool tally_is_few(struct tally tally)
{
	return tally.samples && tally.samples < FEW_SAMPLES;
}

static inline double share_of(u64 part, u64 whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static inline double tally_share(struct tally part, struct tally whole)
{
	return whole.weight ? share_of(part.weight, whole.weight) :
			      share_of(part.samples, whole.samples);
}
