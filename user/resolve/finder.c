// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/debuginfod.h"
#include "resolve/finder.h"
#include "resolve/sysroot.h"

static GHashTable *files_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_bytes_unref);
}

void finder_init(struct finder *finder, const char *sysroot, const GPtrArray *debug_dirs,
		 const struct notices *notices)
{
	*finder = (struct finder){
		.sysroot = g_strdup(sysroot),
		.debug_dirs = g_ptr_array_new_with_free_func(g_free),
		.store_dir = store_dir(),
		.servers = debuginfod_new(notices),
		.notices = notices,
		.offered = files_new(),
		.used = files_new(),
	};
	for (u32 i = 0; debug_dirs && i < debug_dirs->len; i++)
		g_ptr_array_add(finder->debug_dirs, g_strdup(debug_dirs->pdata[i]));
}

void finder_deinit(struct finder *finder)
{
	g_free(finder->sysroot);
	g_ptr_array_unref(finder->debug_dirs);
	g_free(finder->store_dir);
	debuginfod_free(finder->servers);
	g_hash_table_unref(finder->offered);
	g_hash_table_unref(finder->used);
}

static char *member_name(const struct file_id *id, const char *role)
{
	g_autofree char *hex = file_id_hex(id);

	return g_build_filename(hex, role, NULL);
}

void finder_offer(struct finder *finder, const struct file_id *id, const char *role, GBytes *bytes)
{
	g_hash_table_insert(finder->offered, member_name(id, role), g_bytes_ref(bytes));
}

void search_deinit(struct search *search)
{
	g_clear_pointer(&search->paths, g_ptr_array_unref);
}

void search_add(struct search *search, char *path)
{
	if (!search->paths)
		search->paths = g_ptr_array_new_with_free_func(g_free);
	if (path)
		g_ptr_array_add(search->paths, path);
}

void search_add_recorded(struct search *search, const char *dir, const char *name)
{
	char *path = g_build_filename(g_path_is_absolute(name) ? "" : dir, name, NULL);

	if (search->finder->sysroot)
		search_add(search, sysroot_resolve(search->finder->sysroot, path));
	search_add(search, path);
}

void search_add_in_debug_dirs(struct search *search, const char *name)
{
	pointers_for_each(const char, dir, search->finder->debug_dirs)
		search_add(search, g_build_filename(dir, name, NULL));
}

void search_add_by_build_id(struct search *search, const char *suffix)
{
	g_autofree char *hex = file_id_hex(&search->id), *name = NULL;

	if (search->id.kind != FILE_ID_BUILD)
		return;
	name = g_strdup_printf(".build-id/%.2s/%s%s", hex, hex + 2, suffix);
	search_add_in_debug_dirs(search, name);
	search_add_recorded(search, SYSTEM_DEBUG_DIR, name);
}

static struct elf_file *search_try(const struct search *search, GBytes *bytes, const char *origin)
{
	g_autoptr(ElfFile) file = elf_file_new(bytes, origin);

	if (!file || !search->accept(file, search->context))
		return NULL;
	g_hash_table_insert(search->finder->used, member_name(&search->id, search->role),
			    g_bytes_ref(bytes));
	return g_steal_pointer(&file);
}

static struct elf_file *search_servers(const struct search *search)
{
	g_autofree char *path = NULL;

	if (!strcmp(search->role, ROLE_EXECUTABLE) || !strcmp(search->role, ROLE_DEBUG))
		path = debuginfod_fetch(search->finder->servers, &search->id, search->role);
	return path ? search_try(search, file_map(path), path) : NULL;
}

struct elf_file *search_run(const struct search *search)
{
	g_autofree char *name = member_name(&search->id, search->role);
	GBytes *offered = g_hash_table_lookup(search->finder->offered, name);
	struct elf_file *file = offered ? search_try(search, g_bytes_ref(offered), name) : NULL;

	for (u32 i = 0; !file && search->paths && i < search->paths->len; i++) {
		const char *path = search->paths->pdata[i];

		file = search_try(search, file_map(path), path);
	}
	return file ?: search_servers(search);
}
