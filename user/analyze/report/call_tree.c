// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/function_match.h"
#include "analyze/report/call_tree.h"

/* A tree being built. Nothing here recurses, as a sampled stack may be deeper than blip's own. */
struct call_tree {
	const struct row_request *request;
	const struct report_options *options;
	struct stacks paths;
	GArray *rows; /* by the id of the path; a row's parent is such an id too */
	const bool *is_root;
	const struct cell **last_cells; /* by frame: the last cell added below that root */
};

static struct row *tree_row(const struct call_tree *tree, u32 path)
{
	return &g_array_index(tree->rows, struct row, path);
}

static u32 tree_descend(struct call_tree *tree, u32 parent, u32 frame)
{
	u32 path = stacks_child(&tree->paths, parent, frame);

	if (path == tree->rows->len) {
		struct row row = {
			.key = frame,
			.parent = parent,
			.depth = parent == STACK_EMPTY ? 0 : tree_row(tree, parent)->depth + 1,
		};

		g_array_append_val(tree->rows, row);
	}
	return path;
}

/* Adds the path from @frames[@start] to the leaf, or for callers to the root. */
static void path_add(struct call_tree *tree, const GArray *frames, s64 start, struct tally tally)
{
	enum row_layout layout = tree->options->layout;
	const u32 *stack = (const u32 *)(void *)frames->data;
	s64 step = layout == LAYOUT_CALLERS ? 1 : -1;
	u32 path = STACK_EMPTY;
	u64 depth = 0, max_depth = tree->options->max_depth;

	for (s64 i = start; i >= 0 && i < frames->len; i += step) {
		/* Skips the named function's calls to itself, which would bury the rest. */
		if (layout == LAYOUT_TREE || depth != 1 || stack[i] != stack[start]) {
			/* The named function does not count as a level of --max-depth. */
			if (max_depth && depth >= max_depth + (layout != LAYOUT_TREE))
				return;
			depth++;
			path = tree_descend(tree, path, stack[i]);
			tally_add(&tree_row(tree, path)->total, tally);
			if (layout == LAYOUT_CALLERS && start == 0)
				tally_add(&tree_row(tree, path)->self, tally);
		}
		if (layout != LAYOUT_CALLERS && i == 0)
			tally_add(&tree_row(tree, path)->self, tally);
	}
}

/* Callers start from a function's innermost call, callees from its outermost. */
static void roots_add(struct call_tree *tree, const GArray *frames, const struct cell *cell)
{
	for (u32 n = 0; n < frames->len; n++) {
		u32 i = tree->options->layout == LAYOUT_CALLERS ? n : frames->len - 1 - n;
		u32 frame = g_array_index(frames, u32, i);

		if (tree->is_root[frame] && tree->last_cells[frame] != cell) {
			tree->last_cells[frame] = cell;
			path_add(tree, frames, i, cell->tally);
		}
	}
}

static void cells_add(struct call_tree *tree, const struct profile *profile)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(u32));

	array_for_each(struct cell, cell, profile->cells) {
		if (cell_label(profile, cell, LABEL_EVENT) != tree->request->event)
			continue;
		stacks_read(&profile->stacks, cell->stack, frames);
		if (tree->is_root)
			roots_add(tree, frames, cell);
		else
			path_add(tree, frames, (s64)frames->len - 1, cell->tally);
	}
}

/* Heaviest first. A parent precedes its children, since they weigh no more and are deeper. */
static int path_compare(const void *a, const void *b, void *tree)
{
	const struct row *left = tree_row(tree, *(const u32 *)a);
	const struct row *right = tree_row(tree, *(const u32 *)b);

	return tally_compare(right->total, left->total)	  ?:
		       COMPARE(left->depth, right->depth) ?:
							    row_compare_names(left, right);
}

/* The ids of the paths to show, heaviest first. */
static GArray *paths_choose(struct call_tree *tree)
{
	GArray *chosen = g_array_new(FALSE, FALSE, sizeof(u32));

	for (u32 path = STACK_EMPTY + 1; path < tree->rows->len; path++) {
		struct row *row = tree_row(tree, path);
		bool is_named = tree->options->keeps_roots && tree->is_root && !row->depth;

		if (!is_named &&
		    tally_share(row->total, tree->request->all) < tree->options->min_share)
			continue;
		row->name = row_identify(tree->request->context, row->key).name;
		g_array_append_val(chosen, path);
	}
	g_array_sort_with_data(chosen, path_compare, tree);
	if (tree->options->limit && tree->options->limit < chosen->len)
		g_array_set_size(chosen, (u32)tree->options->limit);
	return chosen;
}

struct position {
	u32 size; /* rows in the subtree */
	u32 index;
	u32 next_index; /* for its next child */
};

/* Lays the chosen paths out depth first. */
static struct row_list rows_lay_out(struct call_tree *tree, const GArray *chosen)
{
	g_autofree struct position *positions = g_new0(struct position, tree->rows->len);
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (u32 i = chosen->len; i--;) {
		u32 path = g_array_index(chosen, u32, i);

		positions[tree_row(tree, path)->parent].size += ++positions[path].size;
	}
	positions[STACK_EMPTY].index = ROW_NONE;
	g_array_set_size(rows, chosen->len);
	array_for_each(u32, path, chosen) {
		struct position *own = &positions[*path];
		struct position *parent = &positions[tree_row(tree, *path)->parent];

		own->index = parent->next_index;
		own->next_index = own->index + 1;
		parent->next_index += own->size;
		g_array_index(rows, struct row, own->index) = *tree_row(tree, *path);
		g_array_index(rows, struct row, own->index).parent = parent->index;
	}
	return (struct row_list){ rows, tree->rows->len - 1 - chosen->len };
}

struct row_list call_tree_make(const struct row_request *request, GError **error)
{
	const struct frames *frames = &request->profile->data->frames;
	g_autoptr(GArray) rows = g_array_new(FALSE, TRUE, sizeof(struct row));
	g_autofree const struct cell **last_cells = g_new0(const struct cell *, frames->all->len);
	struct call_tree tree = { request, request->options, .rows = rows,
				  .last_cells = last_cells };
	g_autofree bool *is_root = NULL;
	g_autoptr(GArray) chosen = NULL;

	if (request->options->layout != LAYOUT_TREE && request->all.samples) {
		tree.is_root = is_root = function_match(frames, request->options->function, error);
		if (!is_root)
			return (struct row_list){};
	}
	stacks_init(&tree.paths);
	g_array_set_size(rows, STACK_EMPTY + 1);
	cells_add(&tree, request->profile);
	stacks_deinit(&tree.paths);
	chosen = paths_choose(&tree);
	return rows_lay_out(&tree, chosen);
}
