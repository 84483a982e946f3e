// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/pruned_tree.h"

/* For each stack, its share of each series with its callees, summed over the series. */
static float *shares_measure(const struct profile *profile, u32 series_count)
{
	const struct stacks *stacks = &profile->stacks;
	g_autofree struct tally *wholes = g_new0(struct tally, series_count);
	float *shares = g_new0(float, stacks->nodes->len);

	array_for_each(struct cell, cell, profile->cells)
		tally_add(&wholes[cell_label(profile, cell, LABEL_EVENT)], cell->tally);
	array_for_each(struct cell, cell, profile->cells)
		shares[cell->stack] += (float)tally_share(
			cell->tally, wholes[cell_label(profile, cell, LABEL_EVENT)]);
	for (u32 id = stacks->nodes->len - 1; id > STACK_EMPTY; id--)
		shares[stacks_node(stacks, id).parent] += shares[id];
	return shares;
}

static u32 heavy_count(const struct stacks *stacks, const float *shares, double least_share)
{
	u32 count = 0;

	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++)
		count += shares[id] >= least_share;
	return count;
}

/* Sets each of @cell_stacks to the id in @pruned of that cell's stack. */
static void stacks_prune(struct stacks *pruned, u32 *cell_stacks, const struct profile *profile,
			 const float *shares, double least_share)
{
	const struct stacks *stacks = &profile->stacks;
	g_auto(Table) heavy_ids = {};

	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		struct stack_node node = stacks_node(stacks, id);

		if (shares[id] >= least_share)
			table_put(&heavy_ids, id,
				  stacks_child(pruned, (u32)table_get(&heavy_ids, node.parent),
					       node.frame));
	}
	array_for_each(struct cell, cell, profile->cells) {
		struct stack_node node = stacks_node(stacks, cell->stack);
		u32 anchor = node.parent, caller;

		while (anchor != STACK_EMPTY && shares[anchor] < least_share)
			anchor = stacks_node(stacks, anchor).parent;
		caller = (u32)table_get(&heavy_ids, anchor);
		if (anchor != node.parent)
			caller = stacks_child(pruned, caller, FRAME_RARE);
		*cell_stacks++ = stacks_child(pruned, caller, node.frame);
	}
}

/* Fills @tree's nodes depth first. Returns the index of the node for each id in @stacks. */
static u32 *nodes_order(struct pruned_tree *tree, const struct stacks *stacks)
{
	u32 count = stacks->nodes->len;
	g_autofree u32 *descendants = g_new0(u32, count);
	g_autofree u32 *laid_out = g_new0(u32, count);
	u32 *indexes = g_new0(u32, count);

	tree->node_count = count;
	tree->nodes = g_new0(struct pruned_node, count);
	for (u32 id = count - 1; id > STACK_EMPTY; id--)
		descendants[stacks_node(stacks, id).parent] += 1 + descendants[id];
	for (u32 id = STACK_EMPTY + 1; id < count; id++) {
		struct stack_node node = stacks_node(stacks, id);

		indexes[id] = indexes[node.parent] + 1 + laid_out[node.parent];
		laid_out[node.parent] += 1 + descendants[id];
		tree->nodes[indexes[id]] =
			(struct pruned_node){ tree->nodes[indexes[node.parent]].depth + 1,
					      node.frame };
	}
	return indexes;
}

static void tree_prune(struct pruned_tree *tree, const struct profile *profile, u32 series_count)
{
	const struct stacks *stacks = &profile->stacks;
	float *shares = shares_measure(profile, series_count);
	g_autofree u32 *cell_stacks = g_new(u32, profile->cells->len);
	g_autofree u32 *indexes = NULL;

	tree->least_share = 0.5 / PRUNED_TREE_MAX_NODES;
	while (!indexes) {
		/* Past a share of @series_count only leaves are left, so pruning stops. */
		bool is_last = (tree->least_share *= 2) > series_count;
		struct stacks pruned;

		if (!is_last &&
		    heavy_count(stacks, shares, tree->least_share) >= PRUNED_TREE_MAX_NODES)
			continue;
		stacks_init(&pruned);
		stacks_prune(&pruned, cell_stacks, profile, shares, tree->least_share);
		if (is_last || pruned.nodes->len <= PRUNED_TREE_MAX_NODES)
			indexes = nodes_order(tree, &pruned);
		stacks_deinit(&pruned);
	}
	g_free(shares);
	tree->stack_nodes = g_new0(u32, stacks->nodes->len);
	for (u32 i = 0; i < profile->cells->len; i++)
		tree->stack_nodes[g_array_index(profile->cells, struct cell, i).stack] =
			indexes[cell_stacks[i]];
}

void pruned_tree_init(struct pruned_tree *tree, const struct profile *profile, u32 series_count)
{
	*tree = (struct pruned_tree){};
	if (profile->stacks.nodes->len <= PRUNED_TREE_MAX_NODES)
		tree->stack_nodes = nodes_order(tree, &profile->stacks);
	else
		tree_prune(tree, profile, series_count);
}

void pruned_tree_deinit(struct pruned_tree *tree)
{
	g_free(tree->nodes);
	g_free(tree->stack_nodes);
}
