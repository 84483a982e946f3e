// SPDX-License-Identifier: GPL-2.0-only
#include "capture/timeline/mapping_tree.h"

/* A treap. Its priorities are random, so no capture can make it deep. */
struct mapping_tree {
	struct mapping_tree *below;
	struct mapping_tree *above;
	struct mapping mapping;
	u32 priority;
	u32 users;
};

struct mapping_tree *mapping_tree_copy(struct mapping_tree *tree)
{
	if (tree)
		tree->users++;
	return tree;
}

void mapping_tree_free(struct mapping_tree *tree)
{
	if (!tree || --tree->users)
		return;
	mapping_tree_free(tree->below);
	mapping_tree_free(tree->above);
	mapped_file_release(tree->mapping.file);
	g_free(tree);
}

static struct mapping_tree *node_new(struct mapping_tree model)
{
	model.users = 1;
	mapping_tree_copy(model.below);
	mapping_tree_copy(model.above);
	(void)g_rc_box_acquire(model.mapping.file);
	return g_memdup2(&model, sizeof(model));
}

/* The same tree, with a root that may be changed. */
static struct mapping_tree *root_own(struct mapping_tree *tree)
{
	if (tree->users == 1)
		return tree;
	tree->users--;
	return node_new(*tree);
}

/* Returns the mappings that start below @addr, and leaves the others in @rest. */
static struct mapping_tree *split(struct mapping_tree *tree, u64 addr, struct mapping_tree **rest)
{
	struct mapping_tree *first, **first_end = &first;

	while (tree) {
		tree = root_own(tree);
		if (tree->mapping.addr < addr) {
			*first_end = tree;
			first_end = &tree->above;
			tree = tree->above;
		} else {
			*rest = tree;
			rest = &tree->below;
			tree = tree->below;
		}
	}
	*first_end = *rest = NULL;
	return first;
}

static struct mapping_tree *join(struct mapping_tree *below, struct mapping_tree *above)
{
	if (!below || !above)
		return below ?: above;
	if (below->priority > above->priority) {
		below = root_own(below);
		below->above = join(below->above, above);
		return below;
	}
	above = root_own(above);
	above->below = join(below, above->below);
	return above;
}

/* What @whole, which may be NULL, has of [@addr, @end_addr). */
static struct mapping_tree *node_clipped(const struct mapping *whole, u64 addr, u64 end_addr)
{
	struct mapping clipped;

	if (!whole || MAX(addr, whole->addr) >= MIN(end_addr, whole->end_addr))
		return NULL;
	clipped = *whole;
	clipped.addr = MAX(addr, whole->addr);
	clipped.end_addr = MIN(end_addr, whole->end_addr);
	clipped.file_offset += clipped.addr - whole->addr;
	return node_new((struct mapping_tree){ .mapping = clipped, .priority = g_random_int() });
}

struct mapping_tree *mapping_tree_add(struct mapping_tree *tree, const struct mapping *added)
{
	const struct mapping *first = mapping_tree_next(tree, added->addr);
	u64 cut_addr = first ? MIN(first->addr, added->addr) : added->addr;
	struct mapping_tree *middle = node_clipped(first, 0, added->addr);
	struct mapping_tree *below, *overlapped, *above;

	below = split(tree, cut_addr, &above);
	overlapped = split(above, added->end_addr, &above);
	middle = join(middle, node_clipped(added, 0, UINT64_MAX));
	middle = join(middle, node_clipped(mapping_tree_next(overlapped, added->end_addr),
					   added->end_addr, UINT64_MAX));
	mapping_tree_free(overlapped);
	return join(join(below, middle), above);
}

const struct mapping *mapping_tree_next(const struct mapping_tree *tree, u64 addr)
{
	const struct mapping *next = NULL;

	while (tree) {
		if (tree->mapping.end_addr <= addr) {
			tree = tree->above;
			continue;
		}
		next = &tree->mapping;
		if (next->addr <= addr)
			break;
		tree = tree->below;
	}
	return next;
}
