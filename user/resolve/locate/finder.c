// SPDX-License-Identifier: GPL-2.0-only
#include "base/file.h"
#include "base/safe_path.h"
#include "resolve/elf/outline_file.h"
#include "resolve/locate/debuginfod.h"
#include "resolve/locate/finder.h"
#include "resolve/locate/sysroot.h"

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
		.recorders = g_hash_table_new(NULL, NULL),
		.refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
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

void search_deinit(struct search *search)
{
	if (!search->candidates)
		return;
	array_for_each(struct candidate, candidate, search->candidates)
		g_free(candidate->path);
	g_clear_pointer(&search->candidates, g_array_unref);
}

static void candidate_add(struct search *search, struct candidate candidate)
{
	if (!search->candidates)
		search->candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
	if (candidate.path)
		g_array_append_val(search->candidates, candidate);
}

void search_add(struct search *search, char *path)
{
	candidate_add(search, (struct candidate){ path, false });
}

static void search_add_vouched(struct search *search, char *path)
{
	candidate_add(search, (struct candidate){ path, true });
}

void search_add_recorded(struct search *search, const char *dir, const char *name)
{
	char *path = g_build_filename(g_path_is_absolute(name) ? "" : dir, name, NULL);

	if (search->finder->sysroot)
		search_add_vouched(search, sysroot_resolve(search->finder->sysroot, path));
	search_add(search, path);
}

void search_add_in_debug_dirs(struct search *search, const char *name)
{
	pointers_for_each(const char, dir, search->finder->debug_dirs)
		search_add_vouched(search, g_build_filename(dir, name, NULL));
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
	g_autoptr(GBytes) found = bytes ? g_bytes_ref(bytes) : NULL;
	g_autoptr(ElfFile) file =
		(g_str_equal(search->role, ROLE_OUTLINE) ? outline_open : elf_file_new)(bytes,
											origin);

	if (!file || !search->accept(file, search->context))
		return NULL;
	g_hash_table_insert(search->finder->used, member_name(&search->id, search->role),
			    g_steal_pointer(&found));
	return g_steal_pointer(&file);
}

static struct elf_file *search_servers(const struct search *search)
{
	g_autofree char *path = NULL;

	if (!strcmp(search->role, ROLE_EXECUTABLE) || !strcmp(search->role, ROLE_DEBUG))
		path = debuginfod_fetch(search->finder->servers, &search->id, search->role);
	return path ? search_try(search, file_map(path), path) : NULL;
}

static bool is_planted(const struct search *search, const struct stat *status)
{
	u32 claimant = file_claimant(status);

	return claimant && claimant != search->id.claimant &&
	       !g_hash_table_contains(search->finder->recorders, GUINT_TO_POINTER(claimant));
}

/* Sets @planted to the first path that is refused. */
static GBytes *candidate_map(const struct search *search, const struct candidate *candidate,
			     const char **planted)
{
	auto_close int fd = -1;
	struct stat status;

	if (candidate->is_vouched)
		return file_map(candidate->path);
	fd = file_open_unplanted(candidate->path, &status);
	if (fd < 0 ? errno != EPLANTED : !is_planted(search, &status))
		return file_map_fd(fd);
	if (!*planted && !access(candidate->path, F_OK))
		*planted = candidate->path;
	return NULL;
}

static void refusal_tell(struct finder *finder, const char *path)
{
	if (g_hash_table_add(finder->refused, g_strdup(path)))
		notice(finder->notices,
		       "ignoring %s, which another user could have put there; to use it, name its directory with --debug-dir",
		       path);
}

struct elf_file *search_run(const struct search *search)
{
	g_autofree char *name = member_name(&search->id, search->role);
	GBytes *offered = g_hash_table_lookup(search->finder->offered, name);
	struct elf_file *file = offered ? search_try(search, g_bytes_ref(offered), name) : NULL;
	const char *planted = NULL;

	for (u32 i = 0; !file && search->candidates && i < search->candidates->len; i++) {
		const struct candidate *each =
			&g_array_index(search->candidates, struct candidate, i);

		file = search_try(search, candidate_map(search, each, &planted), each->path);
	}
	file = file ?: search_servers(search);
	if (!file && planted)
		refusal_tell(search->finder, planted);
	return file;
}
