/* SPDX-License-Identifier: GPL-2.0-only */
/* Lays out the stacks of a profile as a tree of bounded size, for the page. */
#pragma once

#include "analyze/profile.h"

#define PRUNED_TREE_MAX_NODES 400000
/* Stands for the callers that were pruned. */
#define FRAME_RARE UINT32_MAX

struct pruned_node {
	u32 depth;
	u32 frame;
};

/*
 * Each node is followed by its descendants; the first is the root. If there are too many, the
 * lightest stacks keep their leaf and the callers that they share with heavier ones, and have
 * FRAME_RARE in between.
 */
struct pruned_tree {
	struct pruned_node *nodes;
	u32 node_count;
	u32 *stack_nodes;   /* the node for each stack that has a cell */
	double least_share; /* call paths with this share are sure to be whole; 0 if all are */
};

/* Each value of LABEL_EVENT is a series. Pruning goes by shares, so all series count the same. */
void pruned_tree_init(struct pruned_tree *tree, const struct profile *profile, u32 series_count);
void pruned_tree_deinit(struct pruned_tree *tree);
