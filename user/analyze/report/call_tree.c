// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/function_match.h"
#include "analyze/report/call_tree.h"
#include "analyze/report/tree_rows.h"

/*
 * With many named functions, a stack gives a path for each. Their trees are made and pruned a few
 * at a time: as many as take about this much memory if they share nothing.
 */
#define ROUND_SIZE (192 * MIB)
#define PATH_SIZE 160 /* two branches and their forks */

struct call_tree {
	const struct row_request *request;
	const struct report_options *options;
	struct path_tree *paths;
	GArray *stack;
	GArray *path;
	u64 *root_sizes;		/* by frame: the most that its tree can take */
	const struct cell **last_cells; /* by frame: the last cell added below that root */
};

typedef void path_visitor(struct call_tree *tree, u32 start, struct tally tally);

/* Adds the path from the stack's frame @start to the leaf, or for callers to the root. */
static void path_add(struct call_tree *tree, u32 start, struct tally tally)
{
	enum row_layout layout = tree->options->layout;
	const u32 *stack = (const u32 *)(void *)tree->stack->data;
	u32 *path = (void *)g_array_set_size(tree->path, tree->stack->len)->data, length = 0;
	s64 step = layout == LAYOUT_CALLERS ? 1 : -1, i;
	u64 max_depth = tree->options->max_depth;

	for (i = start; i >= 0 && i < tree->stack->len; i += step) {
		/* Skips the named function's calls to itself, which would bury the rest. */
		if (layout != LAYOUT_TREE && length == 1 && stack[i] == stack[start])
			continue;
		/* The named function does not count as a level of --max-depth. */
		if (max_depth && length - (length && layout != LAYOUT_TREE) >= max_depth)
			break;
		path[length++] = stack[i];
	}
	path_tree_add(tree->paths, path, length, tally,
		      (layout == LAYOUT_CALLERS ? !start : i < 0) ? tally : (struct tally){});
}

static void path_measure(struct call_tree *tree, u32 start, struct tally tally)
{
	u32 length = tree->options->layout == LAYOUT_CALLERS ? tree->stack->len - start : start + 1;

	tree->root_sizes[g_array_index(tree->stack, u32, start)] +=
		PATH_SIZE + length * sizeof(u32);
}

/* Callers start from a function's innermost call, callees from its outermost. */
static void roots_visit(struct call_tree *tree, const bool *is_root, const struct cell *cell,
			path_visitor *visit)
{
	for (u32 n = 0; n < tree->stack->len; n++) {
		u32 i = tree->options->layout == LAYOUT_CALLERS ? n : tree->stack->len - 1 - n;
		u32 frame = g_array_index(tree->stack, u32, i);

		if (is_root[frame] && tree->last_cells[frame] != cell) {
			tree->last_cells[frame] = cell;
			visit(tree, i, cell->tally);
		}
	}
}

/* Without @is_root, the paths are the whole stacks. */
static void paths_visit(struct call_tree *tree, const bool *is_root, path_visitor *visit)
{
	const struct profile *profile = tree->request->profile;
	g_autofree const struct cell **last_cells =
		g_new0(const struct cell *, profile->data->frames.all->len);

	tree->last_cells = last_cells;
	array_for_each(struct cell, cell, profile->cells) {
		if (cell_label(profile, cell, LABEL_EVENT) != tree->request->event)
			continue;
		stacks_read(&profile->stacks, cell->stack, tree->stack);
		if (is_root)
			roots_visit(tree, is_root, cell, visit);
		else
			visit(tree, tree->stack->len - 1, cell->tally);
	}
}

/* Adds the trees of the roots to @rows. Returns how many rows were pruned between rounds. */
static u64 roots_add(struct call_tree *tree, struct tree_rows *rows, const bool *is_root)
{
	u32 count = tree->request->profile->data->frames.all->len;
	g_autofree u64 *sizes = tree->root_sizes = g_new0(u64, count);
	u64 hidden = 0;

	paths_visit(tree, is_root, path_measure);
	for (u32 first = 0, end = 0; first < count; first = end) {
		g_autofree bool *is_in_round = g_new0(bool, count);
		struct path_tree round;

		for (u64 size = 0;
		     end < count && (!size || !sizes[end] || size + sizes[end] <= ROUND_SIZE);
		     end++) {
			is_in_round[end] = is_root[end];
			size += sizes[end];
		}
		if (end - first == count) {
			paths_visit(tree, is_root, path_add);
			break;
		}
		path_tree_init(&round, rows->paths.self_is_inherited);
		tree->paths = &round;
		paths_visit(tree, is_in_round, path_add);
		hidden += tree_rows_prune(rows, &round, tree->request);
		path_tree_graft(&rows->paths, &round);
		path_tree_deinit(&round);
	}
	return hidden;
}

struct row_list call_tree_make(const struct row_request *request, GError **error)
{
	const struct frames *frames = &request->profile->data->frames;
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(u32));
	struct call_tree tree = { request, request->options, .stack = stack, .path = path };
	g_autofree bool *is_root = NULL;
	struct row_list list = {};

	if (request->options->layout != LAYOUT_TREE && request->all.samples) {
		is_root = function_match(frames, request->options->function, error);
		if (!is_root)
			return list;
	}
	list.tree = tree_rows_new(request);
	tree.paths = &list.tree->paths;
	if (is_root)
		list.hidden = roots_add(&tree, list.tree, is_root);
	else
		paths_visit(&tree, NULL, path_add);
	list.hidden += tree_rows_prune(list.tree, &list.tree->paths, request);
	tree_rows_lay_out(list.tree);
	return list;
}
