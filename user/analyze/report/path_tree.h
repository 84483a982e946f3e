/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up paths of frames in a tree that takes four bytes for a row without a fork. */
#pragma once

#include "analyze/tally.h"
#include "base/table.h"

/* The branch without rows, from which the roots fork. */
#define BRANCH_TRUNK 0

/* Rows that each have the next as their only child, and on which no path ends but on the last. */
struct branch {
	u32 parent;
	u32 first; /* in path_tree.frames. Of two rows, the one that was added first is first */
	u32 length;
	u32 depth; /* of the first row, from 0 */
	struct tally total;
	struct tally self; /* see path_tree.self_is_inherited */
};

struct path_tree {
	GArray *branches;
	GArray *frames;
	struct table forks;	/* from a branch << 32 | the first frame of a child, to the child */
	bool self_is_inherited; /* a path's self tally counts for all its rows, not just the last */
};

void path_tree_init(struct path_tree *tree, bool self_is_inherited);
void path_tree_deinit(struct path_tree *tree);

/* @frames start at the root, and there is at least one. */
void path_tree_add(struct path_tree *tree, const u32 *frames, u32 length, struct tally total,
		   struct tally self);

/* Nothing can be added after these two. A branch of length 0 is gone, and its children must go. */
void path_tree_shorten(struct path_tree *tree, u32 id, u32 length);
/* Copies the branches of @other, whose roots are not those of @tree. */
void path_tree_graft(struct path_tree *tree, const struct path_tree *other);

static inline struct branch *path_tree_branch(const struct path_tree *tree, u32 id)
{
	return &g_array_index(tree->branches, struct branch, id);
}

static inline u32 branch_frame(const struct path_tree *tree, const struct branch *branch, u32 index)
{
	return g_array_index(tree->frames, u32, branch->first + index);
}
