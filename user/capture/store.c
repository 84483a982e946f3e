// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "base/account.h"
#include "capture/store.h"

char *store_dir(void)
{
	__attribute__((cleanup(account_deinit))) struct account owner = {};
	const char *cache_dir = g_getenv("XDG_CACHE_HOME");

	if (cache_dir && g_path_is_absolute(cache_dir))
		return g_build_filename(cache_dir, "blip", "binaries", NULL);
	account_init_invoker(&owner);
	return g_build_filename(owner.uid != geteuid() && owner.home ? owner.home :
								       g_get_home_dir(),
				".cache", "blip", "binaries", NULL);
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
