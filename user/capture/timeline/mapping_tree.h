/* SPDX-License-Identifier: GPL-2.0-only */
/* Mappings that do not overlap, in a tree by address whose copies share their nodes. */
#pragma once

#include "capture/timeline/mapped_file.h"

struct mapping {
	u64 addr;
	u64 end_addr;
	u64 file_offset;
	u64 since_ns;
	struct mapped_file *file;
};

/* NULL is the empty tree. A copy is free, and a change copies only the shared nodes on its way. */
struct mapping_tree;

struct mapping_tree *mapping_tree_copy(struct mapping_tree *tree);
void mapping_tree_free(struct mapping_tree *tree);

/* Takes over @tree. What @added overlaps is cut away. */
struct mapping_tree *mapping_tree_add(struct mapping_tree *tree, const struct mapping *added);

/* The first mapping that ends after @addr, or NULL. Valid until the tree changes. */
const struct mapping *mapping_tree_next(const struct mapping_tree *tree, u64 addr);

#define mappings_for_each(item, tree)                                       \
	for (const struct mapping *item = mapping_tree_next(tree, 0); item; \
	     item = mapping_tree_next(tree, item->end_addr))
