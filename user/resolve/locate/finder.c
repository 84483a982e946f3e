// SPDX-License-Identifier: GPL-2.0-only
#include "base/file.h"
#include "base/safe_path.h"
#include "capture/types/elf_member.h"
#include "resolve/elf/packed_elf.h"
#include "resolve/locate/finder.h"
#include "resolve/locate/sysroot.h"

static GHashTable *files_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_bytes_unref);
}

void finder_init(struct finder *finder, const struct binary_search *where,
		 const struct notices *notices)
{
	*finder = (struct finder){
		.sysroot = g_strdup(where->sysroot),
		.debug_dirs = g_strdupv((char **)where->debug_dirs),
		.store_dir = store_dir(),
		.servers = debuginfod_new(notices),
		.notices = notices,
		.recorders = g_hash_table_new(NULL, NULL),
		.refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.offered = files_new(),
		.used = files_new(),
	};
}

static void recorder_copy(void *uid, void *same, void *recorders)
{
	g_hash_table_add(recorders, uid);
}

static void file_copy(void *name, void *bytes, void *files)
{
	g_hash_table_insert(files, g_strdup(name), g_bytes_ref(bytes));
}

void finder_init_like(struct finder *finder, const struct finder *model)
{
	finder_init(finder, &(struct binary_search){ model->sysroot, (void *)model->debug_dirs },
		    NULL);
	debuginfod_unref(finder->servers);
	finder->servers = debuginfod_ref(model->servers);
	g_hash_table_foreach(model->recorders, recorder_copy, finder->recorders);
	g_hash_table_foreach(model->offered, file_copy, finder->offered);
}

void finder_deinit(struct finder *finder)
{
	g_free(finder->sysroot);
	g_strfreev(finder->debug_dirs);
	g_free(finder->store_dir);
	debuginfod_unref(finder->servers);
	g_hash_table_unref(finder->recorders);
	g_hash_table_unref(finder->refused);
	g_hash_table_unref(finder->offered);
	g_hash_table_unref(finder->used);
}

static char *member_name(const struct file_id *id, const char *role)
{
	g_autofree char *key = file_id_key(id);

	return g_build_filename(key, role, NULL);
}

void finder_offer(struct finder *finder, const struct file_id *id, const char *role, GBytes *bytes)
{
	g_hash_table_insert(finder->offered, member_name(id, role), g_bytes_ref(bytes));
}

static void candidate_clear(void *candidate)
{
	g_free(((struct candidate_path *)candidate)->path);
}

void candidates_add(GArray **list, char *path, bool is_vouched)
{
	if (!*list) {
		*list = g_array_new(FALSE, FALSE, sizeof(struct candidate_path));
		g_array_set_clear_func(*list, candidate_clear);
	}
	if (path)
		g_array_append_vals(*list, &(struct candidate_path){ path, is_vouched }, 1);
}

void candidates_add_recorded(GArray **list, const char *sysroot, char *path)
{
	if (sysroot)
		candidates_add(list, sysroot_resolve(sysroot, path), true);
	candidates_add(list, path, false);
}

void search_deinit(struct file_search *search)
{
	g_clear_pointer(&search->candidates, g_array_unref);
}

void search_add(struct file_search *search, char *path)
{
	candidates_add(&search->candidates, path, false);
}

void search_add_recorded(struct file_search *search, const char *dir, const char *name)
{
	candidates_add_recorded(&search->candidates, search->finder->sysroot,
				g_build_filename(g_path_is_absolute(name) ? "" : dir, name, NULL));
}

void search_add_in_debug_dirs(struct file_search *search, const char *name)
{
	for (char **dir = search->finder->debug_dirs; dir && *dir; dir++)
		candidates_add(&search->candidates, g_build_filename(*dir, name, NULL), true);
}

void search_add_by_build_id(struct file_search *search, const char *suffix)
{
	g_autofree char *hex = file_id_hex(&search->id), *name = NULL;

	if (search->id.kind != FILE_ID_BUILD)
		return;
	name = g_strdup_printf(".build-id/%.2s/%s%s", hex, hex + 2, suffix);
	search_add_in_debug_dirs(search, name);
	search_add_recorded(search, SYSTEM_DEBUG_DIR, name);
}

static struct elf_file *search_try(const struct file_search *search, GBytes *bytes,
				   const char *origin)
{
	g_autoptr(GBytes) found = bytes ? g_bytes_ref(bytes) : NULL;
	bool is_outline = g_str_equal(search->role, ROLE_OUTLINE);
	g_autoptr(ElfFile) file = (is_outline ? outline_open : elf_file_new)(bytes, origin);

	if (!file || !search->accept(file, search->context))
		return NULL;
	g_hash_table_insert(search->finder->used, member_name(&search->id, search->role),
			    g_steal_pointer(&found));
	return g_steal_pointer(&file);
}

static struct elf_file *search_servers(const struct file_search *search)
{
	g_autofree char *path = NULL;

	if (!strcmp(search->role, ROLE_EXECUTABLE) || !strcmp(search->role, ROLE_DEBUG))
		path = debuginfod_fetch(search->finder->servers, &search->id, search->role);
	return path ? search_try(search, file_map(path), path) : NULL;
}

static bool is_planted(const struct file_search *search, const struct stat *status)
{
	u32 claimant = file_claimant(status);

	return claimant && claimant != search->id.claimant &&
	       !g_hash_table_contains(search->finder->recorders, GUINT_TO_POINTER(claimant));
}

/* Sets @planted to the first path that is refused. */
static GBytes *container_map(const struct file_search *search,
			     const struct candidate_path *candidate, const char **planted)
{
	g_autofree char *path = member_container(candidate->path);
	auto_close int fd = -1;
	struct stat status;

	if (candidate->is_vouched)
		return file_map(path);
	fd = file_open_unplanted(path, &status);
	if (fd < 0 ? errno != EPLANTED : !is_planted(search, &status))
		return file_map_fd(fd);
	if (!*planted && !access(path, F_OK))
		*planted = candidate->path;
	return NULL;
}

static GBytes *candidate_map(const struct file_search *search,
			     const struct candidate_path *candidate, const char **planted)
{
	g_autoptr(GBytes) whole = container_map(search, candidate, planted);
	u64 offset = member_offset(candidate->path), size;

	if (!whole || !offset)
		return g_steal_pointer(&whole);
	size = member_size((struct elf_input){ -1,
					       cursor_over(g_bytes_get_data(whole, NULL),
							   g_bytes_get_size(whole)),
					       offset },
			   g_bytes_get_size(whole));
	/* libelf reads its headers in place. */
	return size && !(offset % sizeof(u64)) ? g_bytes_new_from_bytes(whole, offset, size) : NULL;
}

struct elf_file *search_run(const struct file_search *search)
{
	g_autofree char *name = member_name(&search->id, search->role);
	GBytes *offered = g_hash_table_lookup(search->finder->offered, name);
	struct elf_file *file = offered ? search_try(search, g_bytes_ref(offered), name) : NULL;
	const char *planted = NULL;

	array_for_each(const struct candidate_path, each, search->candidates)
		file = file  ?:
			       search_try(search, candidate_map(search, each, &planted),
					  each->path);
	file = file ?: search_servers(search);
	if (!file && planted && g_hash_table_add(search->finder->refused, g_strdup(planted)))
		notice(search->finder->notices,
		       "ignoring %s, which another user could have put there; to use it, name its directory with --debug-dir",
		       planted);
	return file;
}
