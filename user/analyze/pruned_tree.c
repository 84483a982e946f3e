// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/pruned_tree.h"

/* For each stack, the sum of its shares of each series, with all that it called. */
static double *shares_measure(const struct stacks *stacks, const GArray *cells, u32 series_count)
{
	g_autofree struct tally *wholes = g_new0(struct tally, series_count);
	double *shares = g_new0(double, stacks->nodes->len);

	array_for_each(struct pruned_cell, cell, cells)
		tally_add(&wholes[cell->series], cell->tally);
	array_for_each(struct pruned_cell, cell, cells)
		shares[cell->stack] += tally_share(cell->tally, wholes[cell->series]);
	for (u32 id = stacks->nodes->len - 1; id > STACK_EMPTY; id--)
		shares[stacks_node(stacks, id).parent] += shares[id];
	return shares;
}

static void stacks_trim(struct pruned_tree *tree, struct stacks *trimmed,
			const struct stacks *stacks, const GArray *cells, const double *shares)
{
	g_autofree u32 *anchors = g_new0(u32, stacks->nodes->len);

	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		struct stack_node node = stacks_node(stacks, id);

		anchors[id] = anchors[node.parent];
		if (shares[id] >= tree->least_share)
			anchors[id] = stacks_child(trimmed, anchors[id], node.frame);
	}
	array_for_each(struct pruned_cell, cell, cells) {
		struct stack_node node = stacks_node(stacks, cell->stack);
		u32 caller = anchors[node.parent];

		if (node.parent != STACK_EMPTY && shares[node.parent] < tree->least_share)
			caller = stacks_child(trimmed, caller, FRAME_RARE);
		tree->places[cell->stack] = stacks_child(trimmed, caller, node.frame);
	}
}

/* Fills the nodes, and returns the one for each of @stacks. */
static u32 *nodes_order(struct pruned_tree *tree, const struct stacks *stacks)
{
	u32 count = stacks->nodes->len;
	g_autofree u32 *descendants = g_new0(u32, count);
	g_autofree u32 *placed = g_new0(u32, count);
	u32 *places = g_new0(u32, count);

	tree->node_count = count;
	tree->nodes = g_new0(struct pruned_node, count);
	for (u32 id = count - 1; id > STACK_EMPTY; id--)
		descendants[stacks_node(stacks, id).parent] += 1 + descendants[id];
	for (u32 id = STACK_EMPTY + 1; id < count; id++) {
		struct stack_node node = stacks_node(stacks, id);

		places[id] = places[node.parent] + 1 + placed[node.parent];
		placed[node.parent] += 1 + descendants[id];
		tree->nodes[places[id]] =
			(struct pruned_node){ tree->nodes[places[node.parent]].depth + 1,
					      node.frame };
	}
	return places;
}

static void outline_trim(struct pruned_tree *tree, const struct stacks *stacks, const GArray *cells,
			 u32 series_count)
{
	g_autofree double *shares = shares_measure(stacks, cells, series_count);
	g_autofree u32 *places = NULL;

	tree->places = g_new0(u32, stacks->nodes->len);
	tree->least_share = 0.5 / PRUNED_TREE_MAX_NODES;
	while (!places) {
		struct stacks trimmed;

		tree->least_share *= 2;
		stacks_init(&trimmed);
		stacks_trim(tree, &trimmed, stacks, cells, shares);
		/* In the end only leaves are left, and the size of the code bounds those. */
		if (trimmed.nodes->len <= PRUNED_TREE_MAX_NODES || tree->least_share > series_count)
			places = nodes_order(tree, &trimmed);
		stacks_deinit(&trimmed);
	}
	for (u32 id = 0; id < stacks->nodes->len; id++)
		tree->places[id] = places[tree->places[id]];
}

void pruned_tree_init(struct pruned_tree *tree, const struct stacks *stacks, const GArray *cells,
		      u32 series_count)
{
	*tree = (struct pruned_tree){};
	if (stacks->nodes->len <= PRUNED_TREE_MAX_NODES)
		tree->places = nodes_order(tree, stacks);
	else
		outline_trim(tree, stacks, cells, series_count);
}

void pruned_tree_deinit(struct pruned_tree *tree)
{
	g_free(tree->nodes);
	g_free(tree->places);
}
