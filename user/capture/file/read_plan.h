/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file/container.h"

/* A block to read, with its second copy if it has one. */
struct step {
	const struct block *block;
	const struct block *copy;
	u64 order_ns;	/* never decreases within a stream */
	u64 horizon_ns; /* neither this step nor a later one has an earlier sample */
};

/* The usable blocks of a capture, in the order to read them. */
struct read_plan {
	GArray *facts;	    /* of struct step */
	GArray *changes;    /* the timeline's */
	GArray *samples;    /* and stints */
	u64 missing_blocks; /* of facts and samples, going by the numbers of the others */
	bool wrapped;	    /* the oldest blocks were overwritten */
	u64 first_ns;	    /* if so, from when the capture is whole */
	u64 last_ns;	    /* of any sample or change */
	u64 covered_ns;	    /* by the timeline */
};

void read_plan_init(struct read_plan *plan, const struct container *container);
void read_plan_deinit(struct read_plan *plan);
/* Before read_plan_select(): drops the blocks of samples, or those of stints. */
void read_plan_drop(struct read_plan *plan, enum block_kind kind);
/* Drops the blocks that [@from_ns, @until_ns) does not need. */
void read_plan_select(struct read_plan *plan, u64 from_ns, u64 until_ns);
/* The bytes that the changes and samples take. */
u64 read_plan_size(const struct read_plan *plan);

static inline struct step *step_at(const GArray *steps, size_t index)
{
	return &g_array_index(steps, struct step, index);
}

bool step_read(const struct step *step, struct container *container,
	       struct block_decompressor *decompressor, struct cursor *records);
