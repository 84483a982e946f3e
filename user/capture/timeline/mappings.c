// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/timeline/mappings.h"

/* A treap. Its priorities are random, so no capture can make it deep. */
struct mapping_tree {
	struct mapping_tree *below;
	struct mapping_tree *above;
	struct mapping mapping;
	u32 priority;
	u32 users;
};

static guint file_hash(const void *key)
{
	const struct mapped_file *file = key;
	guint id_hash;

	memcpy(&id_hash, file->id.bytes, sizeof(id_hash));
	return g_str_hash(file->path) ^ id_hash;
}

static gboolean file_equal(const void *a_key, const void *b_key)
{
	const struct mapped_file *a = a_key, *b = b_key;

	return file_id_is_same(&a->id, &b->id) && !strcmp(a->path, b->path);
}

void file_set_init(struct file_set *set)
{
	*set = (struct file_set){ .files = g_hash_table_new(file_hash, file_equal) };
}

void file_set_deinit(struct file_set *set)
{
	g_hash_table_unref(set->files);
}

struct mapped_file *file_set_get(struct file_set *set, const struct record_mapping *record)
{
	struct mapped_file wanted = { .id = record->id, .path = (char *)(record->path ?: "") };
	struct mapped_file *file = g_hash_table_lookup(set->files, &wanted);

	if (file)
		return g_rc_box_acquire(file);
	file = g_rc_box_new(struct mapped_file);
	*file = (struct mapped_file){
		.serial = ++set->last_serial,
		.id = record->id,
		.path = g_strdup(wanted.path),
		.owner = set->files,
	};
	g_hash_table_add(set->files, file);
	return file;
}

static void file_deinit(void *data)
{
	struct mapped_file *file = data;

	g_hash_table_remove(file->owner, file);
	g_free(file->path);
}

bool mapped_file_is_anonymous(const struct mapped_file *file)
{
	static const char *const prefixes[] = {
		"//anon",  "[anon",	"[heap]", "[stack",
		"/memfd:", "/dev/zero", "/SYSV",  "/anon_hugepage"
	};

	if (file->id.kind != FILE_ID_NONE)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(file->path, prefixes[i]))
			return true;
	return !*file->path;
}

void mapped_file_release(struct mapped_file *file)
{
	g_rc_box_release_full(file, file_deinit);
}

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

/* A node for the part of @whole within [@addr, @end_addr), or NULL. @whole may be NULL. */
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

void mapping_tree_list(const struct mapping_tree *tree, struct ranges *ranges)
{
	for (; tree; tree = tree->above) {
		mapping_tree_list(tree->below, ranges);
		ranges_add(ranges, tree->mapping.addr, tree->mapping.end_addr, 0);
	}
}
