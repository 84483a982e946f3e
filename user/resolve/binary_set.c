// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "resolve/binary_set.h"
#include "resolve/locate/archive.h"

struct binary_set {
	struct finder finder;
	/* A binary that was found is keyed by its identity; any other by identity and path. */
	GHashTable *binaries;
};

static bool directory_check(const char *option, const char *path, GError **error)
{
	struct stat status;
	int cause = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

	return !cause || fail_errno(error, cause, "cannot use %s as %s", path, option);
}

static struct binary_set *binary_set_alloc(void)
{
	struct binary_set *set = g_new0(struct binary_set, 1);

	set->binaries =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free);
	return set;
}

struct binary_set *binary_set_new(const struct binary_search *search, const struct notices *notices,
				  GError **error)
{
	struct binary_set *set;

	if (search->sysroot && !directory_check("--sysroot", search->sysroot, error))
		return NULL;
	for (const char *const *dir = search->debug_dirs; dir && *dir; dir++)
		if (!directory_check("--debug-dir", *dir, error))
			return NULL;
	set = binary_set_alloc();
	finder_init(&set->finder, search, notices);
	return set;
}

struct binary_set *binary_set_new_like(const struct binary_set *model)
{
	struct binary_set *set = binary_set_alloc();

	finder_init_like(&set->finder, &model->finder);
	return set;
}

void binary_set_free(struct binary_set *set)
{
	g_hash_table_unref(set->binaries);
	finder_deinit(&set->finder);
	g_free(set);
}

void binary_set_add_capture(struct binary_set *set, const char *path,
			    const struct capture_facts *facts)
{
	g_hash_table_add(set->finder.recorders, GUINT_TO_POINTER(facts->setup.owner_uid));
	array_for_each(const struct record_image, image, facts->images) {
		g_autoptr(GBytes) bytes = g_bytes_new(image->contents.bytes, image->contents.size);

		finder_offer(&set->finder, &image->id, ROLE_EXECUTABLE, bytes);
	}
	if (path && !archive_read_files(path, set->finder.offered))
		notice(set->finder.notices,
		       "the archive %s is cut short, so binaries may be missing from it; copy it again",
		       path);
}

/* Every report shows a missing binary. These causes need a notice, as a file is at its path. */
static void state_tell(const struct binary_set *set, enum binary_state state, const char *path)
{
	if (state == BINARY_CHANGED)
		notice(set->finder.notices,
		       "%s is not the build that was recorded, so its code has no names; name the directory of that build with --debug-dir",
		       path);
	else if (state == BINARY_MALFORMED)
		notice(set->finder.notices,
		       "%s is cut short or has more segments than blip reads, so its code has no names",
		       path);
	else if (state == BINARY_UNREADABLE)
		notice(set->finder.notices, "no permission to read %s, so its code has no names",
		       path);
}

struct binary *binary_set_get(struct binary_set *set, const char *path, const struct file_id *id)
{
	g_autofree char *identity = file_id_key(id);
	g_autofree char *both = g_strconcat(identity, ":", path, NULL);
	struct binary *binary = g_hash_table_lookup(set->binaries, identity) ?:
					g_hash_table_lookup(set->binaries, both);

	if (binary)
		return binary;
	binary = binary_new(&set->finder, path, id);
	state_tell(set, binary_state(binary), path);
	g_hash_table_insert(set->binaries,
			    g_strdup(binary_state(binary) == BINARY_FOUND ? identity : both),
			    binary);
	return binary;
}

GHashTable *binary_set_files(const struct binary_set *set)
{
	return set->finder.used;
}
