/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/stacks.h"
#include "analyze/tally.h"

#define OUTLINE_MAX_NODES 400000
/* Stands for the callers that an outline has left out. */
#define FRAME_RARE UINT32_MAX

/* The hits of one series that ended in one stack. */
struct outline_cell {
	u32 series;
	u32 stack;
	struct tally tally;
};

struct outline_node {
	u32 depth;
	u32 frame;
};

/*
 * A tree of stacks of bounded size, in which each node is followed by its descendants; the first is
 * the root. If there are too many, the lightest stacks keep their leaf and the callers that they
 * share with heavier ones, and have FRAME_RARE in between.
 */
struct outline {
	struct outline_node *nodes;
	u32 node_count;
	u32 *places;	    /* the node for each stack that has a cell */
	double least_share; /* of a call path that is sure to be whole; 0 if all are */
};

void outline_init(struct outline *outline, const struct stacks *stacks, const GArray *cells,
		  u32 series_count);
void outline_deinit(struct outline *outline);
