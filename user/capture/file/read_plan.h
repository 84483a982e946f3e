/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses which blocks of a capture to read, and in what order. */
#pragma once

#include "capture/file/container.h"

/* A block to read, with its second copy if it has one. */
struct planned_block {
	const struct block *block;
	const struct block *copy;
	u64 order_ns;	/* never decreases within a stream */
	u64 horizon_ns; /* neither this block nor a later one has an earlier sample */
};

struct read_plan {
	GArray *facts; /* of struct planned_block, like the next two */
	GArray *timeline;
	GArray *samples;    /* and scheduling intervals */
	u64 missing_blocks; /* of facts and samples, going by the numbers of the others */
	bool wrapped;	    /* the oldest blocks were overwritten */
	u64 first_ns;	    /* if so, from when the capture is whole */
	u64 last_ns;	    /* of any sample or timeline record */
	u64 covered_ns;	    /* until when the timeline's blocks reach */
};

void read_plan_init(struct read_plan *plan, const struct container *container);
void read_plan_deinit(struct read_plan *plan);
/* Drops the blocks that [@from_ns, @until_ns) does not need, and all of @skipped_kind. */
void read_plan_select(struct read_plan *plan, u16 skipped_kind, u64 from_ns, u64 until_ns);
/* The bytes that the blocks of timeline and samples take. */
u64 read_plan_size(const struct read_plan *plan);

static inline struct planned_block *planned_at(const GArray *blocks, size_t index)
{
	return &g_array_index(blocks, struct planned_block, index);
}

/* block_read(), from the copy if need be. */
bool planned_read(const struct planned_block *planned, struct container *container,
		  struct block_decompressor *decompressor, struct cursor *records);
