/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/stacks.h"
#include "analyze/tally.h"

#define PRUNED_TREE_MAX_NODES 400000
/* Stands for the callers that an outline has left out. */
#define FRAME_RARE UINT32_MAX

/* The hits of one series that ended in one stack. */
struct pruned_cell {
	u32 series;
	u32 stack;
	struct tally tally;
};

struct pruned_node {
	u32 depth;
	u32 frame;
};

/*
 * A tree of stacks of bounded size, in which each node is followed by its descendants; the first is
 * the root. If there are too many, the lightest stacks keep their leaf and the callers that they
 * share with heavier ones, and have FRAME_RARE in between.
 */
struct pruned_tree {
	struct pruned_node *nodes;
	u32 node_count;
	u32 *places;	    /* the node for each stack that has a cell */
	double least_share; /* of a call path that is sure to be whole; 0 if all are */
};

void pruned_tree_init(struct pruned_tree *tree, const struct stacks *stacks, const GArray *cells,
		      u32 series_count);
void pruned_tree_deinit(struct pruned_tree *tree);
