/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_PACE_H
#define BLIP_PACE_H

#include <linux/types.h>

struct sampler;

/* One event's choice of period. It is reviewed every few samples, to keep the others cheap. */
struct pace {
	unsigned int countdown; /* samples until the next review */
	u64 deadline_ns;	/* for the next review, however few they are */

	u64 base;	   /* the period before back-off and dithering */
	u64 least;	   /* that adapting may give it */
	u8 shift;	   /* the back-off: the period is doubled this often */
	u8 least_shift;	   /* for the source's safe period */
	u8 next_shift;	   /* the meter's wish, which the next review follows */
	bool settled;	   /* the last review found the period near the right one */
	bool was_halted;   /* by the kernel, since the last review */
	u64 held_until_ns; /* a back-off that avoids such halts lasts so long */
	u32 random;
	u32 dither_offset; /* drawn once, so that no period is in step with it in every recording */
	s32 dither;	   /* of the present period, if the next is to make up for it */
	s64 lag;     /* what the samples since the last review weigh beyond the present period */
	u64 busy_ns; /* its share of the meter's */

	/* Up to here, the samples that the back-off saved have been counted. */
	u64 counted_fired;
	u64 counted_ns;

	/* At the last review. */
	u64 fired;
	u64 reviewed_ns;
	u64 running_ns;
};

/* What sampling costs one CPU. An NMI may make an update go missing, which does no harm. */
struct meter {
	u64 since_ns;
	u64 busy_ns;
	unsigned int strikes; /* readings over the limit, in a row */

	/* One interrupt after each review is timed whole. */
	u64 timed_from_ns;
	u64 charged_ns; /* by the last pace_charge() */
	u64 handler_ns; /* for each of its overflows, without that */
};

void pace_init(struct sampler *sampler);
/* Counts the samples that a back-off has saved until @now_ns as throttled. */
void pace_count_back_off(struct sampler *sampler, u64 now_ns);
/* The rest is for the end of a sample that began at @now_ns. */
void pace_review(struct sampler *sampler, u64 now_ns);
/* For samples whose cost varies too much to be judged from one in a few. Returns that cost. */
u64 pace_charge(struct sampler *sampler, u64 now_ns);

#endif
