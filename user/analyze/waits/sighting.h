/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads from one stack whether a thread works or waits in OpenMP, and in which parallel region. */
#pragma once

#include "analyze/dataset.h"
#include "analyze/resolved_sample.h"

enum activity {
	ACTIVITY_WORK,
	ACTIVITY_OVERHEAD, /* in the runtime, and not waiting */
	ACTIVITY_BARRIER,  /* or for tasks, or wherever the runtime does not show more */
	ACTIVITY_LOCK,
	ACTIVITY_IDLE, /* surely between regions */
	/* The rest are what a sample without callers may leave open. */
	ACTIVITY_YIELD,
	ACTIVITY_CLOCK,
	ACTIVITY_KERNEL,
	ACTIVITY_UNSEEN,
};

enum thread_place {
	PLACE_UNKNOWN,
	PLACE_OUTSIDE, /* the program's own thread, in no region */
	PLACE_INSIDE,  /* the program's own thread, in a region that it has started */
	PLACE_WORKER,  /* a thread that the runtime has made */
};

enum openmp_evidence {
	EVIDENCE_NONE,
	EVIDENCE_OPENMP,
	EVIDENCE_YIELDING, /* of a library whose threads yield while they wait */
};

/* It has no padding. Its locations are ids plus 1, or 0. */
struct sighting {
	u32 site; /* of PLACE_INSIDE: the call that started the outermost region */
	u32 clue; /* stands for the first function that the runtime called, or else for the leaf's
		   */
	u8 activity;
	u8 place;
	bool clue_is_body; /* the compiler made that function from a region */
	u8 evidence;
};

/* Zero the rest to start. */
struct sighter {
	struct dataset *data;
	GArray *facts;	    /* by location */
	struct table clues; /* by a function's location */
};

void sighter_deinit(struct sighter *sighter);
struct sighting sighter_read(struct sighter *sighter, const struct resolved_sample *resolved);

/* As spin_ops has it, for any runtime. */
bool function_is_outlined(const char *function, size_t *parent_size);

static inline bool activity_waits(enum activity activity)
{
	return activity >= ACTIVITY_BARRIER && activity <= ACTIVITY_IDLE;
}
