// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/pruned_tree.h"

/* For each stack, its share of each series with its callees, summed over the series. */
static double *shares_measure(const struct profile *profile, u32 series_count)
{
	const struct stacks *stacks = &profile->stacks;
	g_autofree struct tally *wholes = g_new0(struct tally, series_count);
	double *shares = g_new0(double, stacks->nodes->len);

	array_for_each(struct cell, cell, profile->cells)
		tally_add(&wholes[cell_label(profile, cell, LABEL_EVENT)], cell->tally);
	array_for_each(struct cell, cell, profile->cells)
		shares[cell->stack] +=
			tally_share(cell->tally, wholes[cell_label(profile, cell, LABEL_EVENT)]);
	for (u32 id = stacks->nodes->len - 1; id > STACK_EMPTY; id--)
		shares[stacks_node(stacks, id).parent] += shares[id];
	return shares;
}

static void stacks_prune(struct pruned_tree *tree, struct stacks *pruned,
			 const struct profile *profile, const double *shares)
{
	const struct stacks *stacks = &profile->stacks;
	g_autofree u32 *anchors = g_new0(u32, stacks->nodes->len);

	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		struct stack_node node = stacks_node(stacks, id);

		anchors[id] = anchors[node.parent];
		if (shares[id] >= tree->least_share)
			anchors[id] = stacks_child(pruned, anchors[id], node.frame);
	}
	array_for_each(struct cell, cell, profile->cells) {
		struct stack_node node = stacks_node(stacks, cell->stack);
		u32 caller = anchors[node.parent];

		if (node.parent != STACK_EMPTY && shares[node.parent] < tree->least_share)
			caller = stacks_child(pruned, caller, FRAME_RARE);
		tree->stack_nodes[cell->stack] = stacks_child(pruned, caller, node.frame);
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
	g_autofree double *shares = shares_measure(profile, series_count);
	g_autofree u32 *indexes = NULL;

	tree->stack_nodes = g_new0(u32, stacks->nodes->len);
	tree->least_share = 0.5 / PRUNED_TREE_MAX_NODES;
	while (!indexes) {
		struct stacks pruned;

		tree->least_share *= 2;
		stacks_init(&pruned);
		stacks_prune(tree, &pruned, profile, shares);
		/* Past a share of @series_count only leaves are left, so pruning stops. */
		if (pruned.nodes->len <= PRUNED_TREE_MAX_NODES || tree->least_share > series_count)
			indexes = nodes_order(tree, &pruned);
		stacks_deinit(&pruned);
	}
	for (u32 id = 0; id < stacks->nodes->len; id++)
		tree->stack_nodes[id] = indexes[tree->stack_nodes[id]];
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
