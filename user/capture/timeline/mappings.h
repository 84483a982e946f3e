/* SPDX-License-Identifier: GPL-2.0-only */
/* Mappings and their files, in a tree by address whose copies share their nodes. */
#pragma once

#include "base/ranges.h"
#include "capture/types/record.h"

/* A path with its identity, shared by all mappings of it. It lives as long as one of them. */
struct mapped_file {
	u64 serial; /* from 1, never reused within a timeline: a key for caches */
	struct file_id id;
	char *path;
	GHashTable *owner;
};

/* The files that the address spaces of one timeline map. */
struct file_set {
	GHashTable *files;
	u64 last_serial;
	u64 last_stamp; /* see struct address_space */
};

void file_set_init(struct file_set *set);
/* After every file has been released. */
void file_set_deinit(struct file_set *set);
/* The file of @record, for the caller to release. */
struct mapped_file *file_set_get(struct file_set *set, const struct record_mapping *record);
void mapped_file_release(struct mapped_file *file);
/* Whether it is only memory, whose code can be none but generated. */
bool mapped_file_is_anonymous(const struct mapped_file *file);

struct mapping {
	u64 addr;
	u64 end_addr;
	u64 file_offset;
	u64 since_ns;
	struct mapped_file *file;
};

/* Mappings that do not overlap; NULL has none. A change copies only the shared nodes on its way. */
struct mapping_tree;

struct mapping_tree *mapping_tree_copy(struct mapping_tree *tree);
void mapping_tree_free(struct mapping_tree *tree);

/* Takes over @tree. What @added overlaps is cut away. */
struct mapping_tree *mapping_tree_add(struct mapping_tree *tree, const struct mapping *added);

/* The first mapping that ends after @addr, or NULL. Valid until the tree changes. */
const struct mapping *mapping_tree_next(const struct mapping_tree *tree, u64 addr);

/* Adds the addresses of each mapping to @ranges, in ascending order. */
void mapping_tree_list(const struct mapping_tree *tree, struct ranges *ranges);

#define mappings_for_each(item, tree)                                       \
	for (const struct mapping *item = mapping_tree_next(tree, 0); item; \
	     item = mapping_tree_next(tree, item->end_addr))
