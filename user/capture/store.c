// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "base/account.h"
#include "base/quantity.h"
#include "capture/store.h"

#define DEFAULT_SIZE_LIMIT (2 * GIB)

char *cache_path(const char *name)
{
	__attribute__((cleanup(account_deinit))) struct account owner = {};
	const char *cache_dir = g_getenv("XDG_CACHE_HOME");

	if (cache_dir && g_path_is_absolute(cache_dir))
		return g_build_filename(cache_dir, "blip", name, NULL);
	account_init_invoker(&owner);
	return g_build_filename(owner.uid != geteuid() && owner.home ? owner.home :
								       g_get_home_dir(),
				".cache", "blip", name, NULL);
}

char *store_dir(void)
{
	return cache_path("binaries");
}

bool store_size_limit(u64 *size, GError **error)
{
	const char *limit = g_getenv(STORE_SIZE_VARIABLE);

	*size = DEFAULT_SIZE_LIMIT;
	if (!limit || !*limit || size_parse(limit, size, error))
		return true;
	g_prefix_error(error, STORE_SIZE_VARIABLE ": ");
	return false;
}

char *store_entry_path(const char *dir, const struct file_id *id)
{
	g_autofree char *key = file_id_key(id);

	return g_build_filename(dir, key, NULL);
}

char *perf_cache_path(const struct file_id *id, const char *member)
{
	const char *dir = g_getenv("PERF_BUILDID_DIR");
	g_autofree char *usual_dir = g_build_filename(g_get_home_dir(), ".debug", NULL);
	g_autofree char *hex = file_id_hex(id);

	if (id->kind != FILE_ID_BUILD)
		return NULL;
	return g_strdup_printf("%s/.build-id/%.2s/%s/%s", dir ?: usual_dir, hex, hex + 2, member);
}
