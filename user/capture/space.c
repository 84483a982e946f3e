// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/space.h"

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

	return file_id_equal(&a->id, &b->id) && !strcmp(a->path, b->path);
}

void file_set_init(struct file_set *set)
{
	*set = (struct file_set){ .files = g_hash_table_new(file_hash, file_equal) };
}

void file_set_deinit(struct file_set *set)
{
	g_hash_table_unref(set->files);
}

static struct mapped_file *file_acquire(struct file_set *set, const struct record_mapping *record)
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

static void mapping_deinit(void *data)
{
	g_rc_box_release_full(((struct mapping *)data)->file, file_deinit);
}

static GArray *mappings_new(void)
{
	GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));

	g_array_set_clear_func(mappings, mapping_deinit);
	return mappings;
}

static struct mapping *mapping_at(const GArray *mappings, size_t index)
{
	return &g_array_index(mappings, struct mapping, index);
}

/* Inserts what @mapping has of [@addr, @end_addr), if that is anything. */
static void part_insert(GArray *mappings, size_t index, struct mapping mapping, u64 addr,
			u64 end_addr)
{
	addr = MAX(addr, mapping.addr);
	mapping.end_addr = MIN(end_addr, mapping.end_addr);
	if (addr >= mapping.end_addr)
		return;
	mapping.file_offset += addr - mapping.addr;
	mapping.addr = addr;
	mapping.file = g_rc_box_acquire(mapping.file);
	g_array_insert_val(mappings, (guint)index, mapping);
}

void space_init(struct space *space)
{
	*space = (struct space){ .current = mappings_new(), .replaced = mappings_new() };
}

void space_deinit(struct space *space)
{
	g_array_unref(space->current);
	g_array_unref(space->replaced);
}

void space_inherit(struct space *space, const struct space *parent)
{
	array_for_each(struct mapping, mapping, parent->current)
		part_insert(space->current, space->current->len, *mapping, 0, UINT64_MAX);
}

/* The index of the first current mapping that ends after @addr. */
static size_t first_past(const struct space *space, u64 addr)
{
	size_t low = 0, high = space->current->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (mapping_at(space->current, middle)->end_addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A JIT that flips the protection of its pages restates them all the time. */
static bool is_restated(const struct mapping *old, const struct mapping *added)
{
	return old->file == added->file && old->addr <= added->addr &&
	       added->end_addr <= old->end_addr &&
	       (!*old->file->path ||
		old->file_offset - old->addr == added->file_offset - added->addr);
}

/* Replaces the current mappings from @first on as far as @added overlaps them. */
static void space_replace(struct space *space, size_t first, const struct mapping *added)
{
	GArray *current = space->current;
	struct mapping below = {}, above = {};
	size_t end;

	for (end = first; end < current->len; end++) {
		struct mapping old = *mapping_at(current, end);

		if (old.addr >= added->end_addr)
			break;
		if (end == first)
			below = old;
		above = old;
		old.until_ns = added->since_ns;
		part_insert(space->replaced, space->replaced->len, old, added->addr,
			    added->end_addr);
	}
	/* The parts just set aside keep the files of @below and @above alive. */
	g_array_remove_range(current, (guint)first, (guint)(end - first));
	part_insert(current, first, above, added->end_addr, UINT64_MAX);
	part_insert(current, first, *added, 0, UINT64_MAX);
	part_insert(current, first, below, 0, added->addr);
}

void space_map(struct space *space, struct file_set *set, const struct record_mapping *record)
{
	size_t first = first_past(space, record->addr);
	struct mapping added = {
		.addr = record->addr,
		.end_addr = record->addr + record->size,
		.file_offset = record->file_offset,
		.since_ns = record->time_ns,
		.until_ns = UINT64_MAX,
	};

	if (added.end_addr <= added.addr)
		return;
	added.file = file_acquire(set, record);
	if (first == space->current->len || !is_restated(mapping_at(space->current, first), &added))
		space_replace(space, first, &added);
	mapping_deinit(&added);
}

void space_forget(struct space *space, u64 before_ns)
{
	guint count = 0;

	while (count < space->replaced->len &&
	       mapping_at(space->replaced, count)->until_ns <= before_ns)
		count++;
	if (count)
		g_array_remove_range(space->replaced, 0, count);
}

const struct mapping *space_find(const struct space *space, u64 addr, u64 time_ns)
{
	size_t index = first_past(space, addr);
	const struct mapping *mapping;

	/* Nothing is ever unmapped, so an address that was mapped once has a current mapping. */
	if (index == space->current->len || mapping_at(space->current, index)->addr > addr)
		return NULL;
	mapping = mapping_at(space->current, index);
	if (mapping->since_ns <= time_ns)
		return mapping;
	for (index = space->replaced->len; index-- > 0;) {
		mapping = mapping_at(space->replaced, index);
		if (mapping->until_ns <= time_ns)
			break;
		if (mapping->addr <= addr && addr < mapping->end_addr &&
		    mapping->since_ns <= time_ns)
			return mapping;
	}
	return NULL;
}
