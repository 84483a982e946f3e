/* SPDX-License-Identifier: GPL-2.0-only */
/* A segment tree that finds the ranges that hold an address, where thousands may. */
#pragma once

#include "base/ranges.h"

/* A search yields a few lists of ranges, each in the order of adding, so a caller can bisect. */
struct cover_tree {
	u64 *bounds; /* where each leaf starts */
	size_t leaf_count;
	size_t *list_starts; /* by node; node 1 is the root, and the leaves come last */
	u32 *values;
};

/* @ranges are not sorted, and their values fit 32 bits. */
void cover_tree_init(struct cover_tree *tree, const struct ranges *ranges);
void cover_tree_deinit(struct cover_tree *tree);

/* The leaf's node for @addr; 0 below the lowest range. */
size_t cover_tree_leaf(const struct cover_tree *tree, u64 addr);

static inline const u32 *cover_tree_list(const struct cover_tree *tree, size_t node, size_t *count)
{
	*count = tree->list_starts[node + 1] - tree->list_starts[node];
	return tree->values + tree->list_starts[node];
}

/* Each range that holds @addr is in the list of one of these nodes. */
#define cover_tree_for_each(node, tree, addr) \
	for (size_t node = cover_tree_leaf(tree, addr); node; node /= 2)
