/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the work that a program asked for from what the machine's load made it do. */
#pragma once

#include "analyze/resolved_sample.h"
#include "base/table.h"

enum sample_origin {
	ORIGIN_USER,
	ORIGIN_KERNEL,	    /* a system call or a fault of the program */
	ORIGIN_SPIN,	    /* the kernel spins, waiting for another CPU */
	ORIGIN_FRESH_PAGE,  /* the first write to a page, which a hypervisor may have to fetch */
	ORIGIN_WAIT,	    /* a switch or a wake-up that the program asked for */
	ORIGIN_SWITCH,	    /* a switch or a wake-up, without a stack to say who asked for it */
	ORIGIN_INTRUSION,   /* an interrupt, a preemption or a shortage of memory */
	ORIGIN_UNNAMED,	    /* in the kernel, whose functions have no names */
	ORIGIN_NOT_SAMPLED, /* what no sample covers, which may be anything */
	ORIGIN_COUNT
};

/* @roles is a cache by location, which the caller keeps and which starts empty. */
enum sample_origin sample_origin_find(struct resolver *resolver, struct table *roles,
				      const struct resolved_sample *resolved);

static inline bool origin_is_kernel(enum sample_origin origin)
{
	return origin != ORIGIN_USER && origin != ORIGIN_NOT_SAMPLED;
}
