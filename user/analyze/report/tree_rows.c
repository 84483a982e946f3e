// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/tree_rows.h"

struct placed_branch {
	u32 id;
	u32 parent_row;
	bool is_last_child;
	bool is_only_child;
};

/* The branches that have rows, by parent, and the children of one parent heaviest first. */
struct families {
	struct tree_rows *tree;
	const struct path_tree *paths;
	GArray *ids;
	u32 *starts; /* by parent, and one more: an index in @ids */
	u32 *shown;  /* by branch: how many of its rows the limit has let through */
};

struct tree_rows *tree_rows_new(const struct row_request *request)
{
	struct tree_rows *tree = g_new(struct tree_rows, 1);

	*tree = (struct tree_rows){
		.context = request->context,
		.names = g_new0(const char *, request->profile->data->frames.all->len),
		.layout = g_array_new(FALSE, FALSE, sizeof(struct placed_branch)),
	};
	path_tree_init(&tree->paths, request->options->layout == LAYOUT_CALLERS);
	return tree;
}

void tree_rows_free(struct tree_rows *tree)
{
	path_tree_deinit(&tree->paths);
	g_free(tree->names);
	g_array_unref(tree->layout);
	g_free(tree);
}

static const char *name_get(const struct tree_rows *tree, u32 frame)
{
	if (!tree->names[frame])
		tree->names[frame] = row_identify(tree->context, frame).name;
	return tree->names[frame];
}

/* Orders the first rows not yet shown. A parent weighs no less than its children, and is higher. */
static int next_row_compare(const void *a, const void *b, void *context)
{
	const struct families *families = context;
	const u32 ids[] = { GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b) };
	const struct branch *left = path_tree_branch(families->paths, ids[0]);
	const struct branch *right = path_tree_branch(families->paths, ids[1]);
	u32 left_index = families->shown[ids[0]], right_index = families->shown[ids[1]];
	int order = tally_compare(right->total, left->total) ?:
			    COMPARE(left->depth + left_index, right->depth + right_index);
	u32 left_key, right_key;

	if (order)
		return order;
	left_key = branch_frame(families->paths, left, left_index);
	right_key = branch_frame(families->paths, right, right_index);
	if (left_key == right_key)
		return COMPARE(left->first + left_index, right->first + right_index);
	return row_compare_names(&(struct row){ name_get(families->tree, left_key), left_key },
				 &(struct row){ name_get(families->tree, right_key), right_key });
}

static int sibling_compare(const void *a, const void *b, void *families)
{
	return next_row_compare(GUINT_TO_POINTER(*(const u32 *)a),
				GUINT_TO_POINTER(*(const u32 *)b), families);
}

static void families_init(struct families *families, struct tree_rows *tree,
			  const struct path_tree *paths)
{
	u32 count = paths->branches->len, *starts = g_new0(u32, count + 1), *ids;

	*families = (struct families){ tree, paths, g_array_new(FALSE, FALSE, sizeof(u32)), starts,
				       g_new0(u32, count) };
	array_for_each(const struct branch, branch, paths->branches)
		starts[branch->parent] += branch->length != 0;
	for (u32 id = 0; id < count; id++)
		starts[id + 1] += starts[id];
	ids = (void *)g_array_set_size(families->ids, starts[count])->data;
	for (u32 id = 0; id < count; id++)
		if (path_tree_branch(paths, id)->length)
			ids[--starts[path_tree_branch(paths, id)->parent]] = id;
	for (u32 id = 0; id < count; id++)
		if (starts[id + 1] - starts[id] > 1)
			g_qsort_with_data(ids + starts[id], (int)(starts[id + 1] - starts[id]),
					  sizeof(u32), sibling_compare, families);
}

static void families_deinit(struct families *families)
{
	g_array_unref(families->ids);
	g_free(families->starts);
	g_free(families->shown);
}

static void children_offer(GSequence *candidates, struct families *families, u32 parent)
{
	for (u32 i = families->starts[parent]; i < families->starts[parent + 1]; i++)
		g_sequence_insert_sorted(candidates,
					 GUINT_TO_POINTER(g_array_index(families->ids, u32, i)),
					 next_row_compare, families);
}

/* Keeps the @limit heaviest rows, of more than that. */
static void heaviest_keep(struct tree_rows *tree, struct path_tree *paths, u64 limit)
{
	g_autoptr(GSequence) candidates = g_sequence_new(NULL);
	struct families families;

	families_init(&families, tree, paths);
	children_offer(candidates, &families, BRANCH_TRUNK);
	for (; limit; limit--) {
		GSequenceIter *first = g_sequence_get_begin_iter(candidates);
		u32 id = GPOINTER_TO_UINT(g_sequence_get(first));

		g_sequence_remove(first);
		if (++families.shown[id] < path_tree_branch(paths, id)->length)
			g_sequence_insert_sorted(candidates, GUINT_TO_POINTER(id), next_row_compare,
						 &families);
		else
			children_offer(candidates, &families, id);
	}
	for (u32 id = 0; id < paths->branches->len; id++)
		path_tree_shorten(paths, id, families.shown[id]);
	families_deinit(&families);
}

u64 tree_rows_prune(struct tree_rows *tree, struct path_tree *paths,
		    const struct row_request *request)
{
	const struct report_options *options = request->options;
	bool keeps_roots = options->keeps_roots && options->layout != LAYOUT_TREE;
	u64 kept = 0;

	table_deinit(&paths->forks);
	for (u32 id = BRANCH_TRUNK + 1; id < paths->branches->len; id++) {
		const struct branch *branch = path_tree_branch(paths, id);

		if (tally_share(branch->total, request->all) < options->min_share)
			path_tree_shorten(paths, id, keeps_roots && !branch->depth);
		kept += branch->length;
	}
	if (options->limit && options->limit < kept)
		heaviest_keep(tree, paths, kept = options->limit);
	return paths->frames->len - kept;
}

/* In reverse, so that the heaviest is taken first. */
static void children_push(GArray *pending, const struct families *families, u32 parent,
			  u32 parent_row)
{
	u32 start = families->starts[parent], end = families->starts[parent + 1];

	for (u32 i = end; i-- > start;) {
		struct placed_branch child = { g_array_index(families->ids, u32, i), parent_row,
					       i == end - 1, end - start == 1 };

		g_array_append_val(pending, child);
	}
}

/* Does not recurse, as a sampled stack may be deeper than blip's own. */
void tree_rows_lay_out(struct tree_rows *tree)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct placed_branch));
	struct families families;
	u32 row_count = 0;

	families_init(&families, tree, &tree->paths);
	children_push(pending, &families, BRANCH_TRUNK, ROW_NONE);
	while (pending->len) {
		struct placed_branch next =
			g_array_index(pending, struct placed_branch, pending->len - 1);
		const struct branch *branch = path_tree_branch(&tree->paths, next.id);

		g_array_set_size(pending, pending->len - 1);
		g_array_append_val(tree->layout, next);
		row_count += branch->length;
		tree->depth = MAX(tree->depth, branch->depth + branch->length - 1);
		children_push(pending, &families, next.id, row_count - 1);
	}
	families_deinit(&families);
}

const struct row *tree_rows_next(const struct tree_rows *tree, struct row_cursor *cursor)
{
	const struct placed_branch *placed;
	const struct branch *branch;
	u32 index = cursor->index, frame;
	struct tally self = {};
	bool repeats_numbers;

	if (cursor->branch == tree->layout->len)
		return NULL;
	placed = &g_array_index(tree->layout, struct placed_branch, cursor->branch);
	branch = path_tree_branch(&tree->paths, placed->id);
	frame = branch_frame(&tree->paths, branch, index);
	if (tree->paths.self_is_inherited || index == branch->length - 1)
		self = branch->self;
	repeats_numbers = cursor->count && !tally_compare(self, cursor->row.self) &&
			  !tally_compare(branch->total, cursor->row.total);
	cursor->row = (struct row){
		.name = name_get(tree, frame),
		.key = frame,
		.parent = index ? cursor->count - 1 : placed->parent_row,
		.depth = branch->depth + index,
		.is_last_child = index || placed->is_last_child,
		.is_only_child = index || placed->is_only_child,
		.repeats_numbers = repeats_numbers,
		.self = self,
		.total = branch->total,
	};
	cursor->count++;
	if (++cursor->index == branch->length) {
		cursor->branch++;
		cursor->index = 0;
	}
	return &cursor->row;
}
