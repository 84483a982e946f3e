// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/path_tree.h"

void path_tree_init(struct path_tree *tree, bool self_is_inherited)
{
	*tree = (struct path_tree){
		.branches = g_array_new(FALSE, TRUE, sizeof(struct branch)),
		.frames = g_array_new(FALSE, FALSE, sizeof(u32)),
		.self_is_inherited = self_is_inherited,
	};
	g_array_set_size(tree->branches, BRANCH_TRUNK + 1);
}

void path_tree_deinit(struct path_tree *tree)
{
	g_array_unref(tree->branches);
	g_array_unref(tree->frames);
	table_deinit(&tree->forks);
}

static u64 fork_key(u32 parent, u32 frame)
{
	return (u64)parent << 32 | frame;
}

static void fork_enter(struct path_tree *tree, u32 id)
{
	const struct branch *branch = path_tree_branch(tree, id);

	table_put(&tree->forks, fork_key(branch->parent, branch_frame(tree, branch, 0)), id);
}

static u32 branch_append(struct path_tree *tree, struct branch branch)
{
	u32 id = g_array_append_val(tree->branches, branch)->len - 1;

	fork_enter(tree, id);
	return id;
}

/* Gives the first @length rows to a new branch, and returns it. The rest keep their children. */
static u32 branch_split(struct path_tree *tree, u32 id, u32 length)
{
	struct branch upper = *path_tree_branch(tree, id), *lower;
	u32 upper_id;

	upper.length = length;
	if (!tree->self_is_inherited)
		upper.self = (struct tally){};
	upper_id = branch_append(tree, upper);

	lower = path_tree_branch(tree, id);
	lower->parent = upper_id;
	lower->first += length;
	lower->length -= length;
	lower->depth += length;
	fork_enter(tree, id);
	return upper_id;
}

/* Finds or makes the child of @parent whose rows all are the next of the @length @frames. */
static u32 branch_descend(struct path_tree *tree, u32 parent, const u32 *frames, u32 length)
{
	u32 id = (u32)table_get(&tree->forks, fork_key(parent, *frames)), shared = 1;
	const struct branch *branch = path_tree_branch(tree, id ?: parent);

	if (!id) {
		struct branch child = { parent, tree->frames->len, length,
					branch->depth + branch->length };

		g_array_append_vals(tree->frames, frames, length);
		return branch_append(tree, child);
	}
	while (shared < MIN(length, branch->length) &&
	       branch_frame(tree, branch, shared) == frames[shared])
		shared++;
	return shared < branch->length ? branch_split(tree, id, shared) : id;
}

void path_tree_add(struct path_tree *tree, const u32 *frames, u32 length, struct tally total,
		   struct tally self)
{
	for (u32 id = BRANCH_TRUNK; length;) {
		struct branch *branch;

		id = branch_descend(tree, id, frames, length);
		branch = path_tree_branch(tree, id);
		frames += branch->length;
		length -= branch->length;
		tally_add(&branch->total, total);
		if (!length || tree->self_is_inherited)
			tally_add(&branch->self, self);
	}
}

void path_tree_shorten(struct path_tree *tree, u32 id, u32 length)
{
	struct branch *branch = path_tree_branch(tree, id);

	if (length < branch->length && !tree->self_is_inherited)
		branch->self = (struct tally){};
	branch->length = length;
}

void path_tree_graft(struct path_tree *tree, const struct path_tree *other)
{
	g_autofree u32 *ids = g_new0(u32, other->branches->len);

	for (u32 id = 0, next = tree->branches->len; id < other->branches->len; id++)
		if (path_tree_branch(other, id)->length)
			ids[id] = next++;
	array_for_each(const struct branch, branch, other->branches) {
		struct branch copy = *branch;

		if (!copy.length)
			continue;
		copy.parent = ids[branch->parent];
		copy.first = tree->frames->len;
		g_array_append_vals(tree->frames, &g_array_index(other->frames, u32, branch->first),
				    branch->length);
		g_array_append_val(tree->branches, copy);
	}
}
