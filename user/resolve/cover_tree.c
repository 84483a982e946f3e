// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "resolve/cover_tree.h"

static int bound_compare(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

static void bounds_collect(struct cover_tree *tree, const struct ranges *ranges)
{
	size_t count = 2 * ranges->count;

	tree->bounds = g_new(u64, count + 1);
	for (size_t i = 0; i < ranges->count; i++) {
		tree->bounds[2 * i] = ranges->items[i].addr;
		tree->bounds[2 * i + 1] = ranges->items[i].end_addr;
	}
	qsort(tree->bounds, count, sizeof(u64), bound_compare);
	for (size_t i = 0; i < count; i++) {
		if (!i || tree->bounds[i] != tree->bounds[tree->leaf_count - 1])
			tree->bounds[tree->leaf_count++] = tree->bounds[i];
	}
}

size_t cover_tree_leaf(const struct cover_tree *tree, u64 addr)
{
	size_t leaf = 0;

	if (!tree->leaf_count || addr < tree->bounds[0])
		return 0;
	for (size_t count = tree->leaf_count; count > 1; count -= count / 2) {
		if (tree->bounds[leaf + count / 2] <= addr)
			leaf += count / 2;
	}
	return tree->leaf_count + leaf;
}

/* Counts while the tree has no values; then fills each list from its end. */
static void node_take(struct cover_tree *tree, size_t node, u32 value)
{
	if (tree->values)
		tree->values[--tree->list_starts[node]] = value;
	else
		tree->list_starts[node]++;
}

static void ranges_spread(struct cover_tree *tree, const struct ranges *ranges)
{
	for (size_t i = ranges->count; i--;) {
		const struct addr_range *range = &ranges->items[i];
		size_t low = cover_tree_leaf(tree, range->addr);
		size_t high = cover_tree_leaf(tree, range->end_addr);

		for (; low < high; low /= 2, high /= 2) {
			if (low % 2)
				node_take(tree, low++, (u32)range->value);
			if (high % 2)
				node_take(tree, --high, (u32)range->value);
		}
	}
}

void cover_tree_init(struct cover_tree *tree, const struct ranges *ranges)
{
	size_t node_count;

	*tree = (struct cover_tree){};
	bounds_collect(tree, ranges);
	node_count = 2 * tree->leaf_count;
	tree->list_starts = g_new0(size_t, node_count + 1);
	ranges_spread(tree, ranges);
	for (size_t node = 1; node <= node_count; node++)
		tree->list_starts[node] += tree->list_starts[node - 1];
	tree->values = g_new(u32, tree->list_starts[node_count] + 1);
	ranges_spread(tree, ranges);
}

void cover_tree_deinit(struct cover_tree *tree)
{
	g_free(tree->bounds);
	g_free(tree->list_starts);
	g_free(tree->values);
}
