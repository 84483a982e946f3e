// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/timeline/mapped_file.h"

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

void mapped_file_release(struct mapped_file *file)
{
	g_rc_box_release_full(file, file_deinit);
}
