// SPDX-License-Identifier: GPL-2.0-only
#include <pwd.h>
#include <unistd.h>

#include "capture/store.h"

static const struct passwd *sudo_user(struct passwd *entry, char *strings, size_t size)
{
	const char *text = g_getenv("SUDO_UID");
	struct passwd *found = NULL;
	u64 uid;

	if (!geteuid() && text && g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &uid, NULL))
		getpwuid_r((uid_t)uid, entry, strings, size, &found);
	return found;
}

char *store_dir(void)
{
	const char *cache_dir = g_getenv("XDG_CACHE_HOME");
	const struct passwd *user;
	char strings[4 * KIB];
	struct passwd entry;

	if (cache_dir && g_path_is_absolute(cache_dir))
		return g_build_filename(cache_dir, "blip", "binaries", NULL);
	user = sudo_user(&entry, strings, sizeof(strings));
	return g_build_filename(user ? user->pw_dir : g_get_home_dir(), ".cache", "blip",
				"binaries", NULL);
}

char *store_entry_path(const char *dir, const struct file_id *id)
{
	g_autofree char *hex = file_id_hex(id);

	return g_build_filename(dir, hex, NULL);
}
