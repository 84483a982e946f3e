// SPDX-License-Identifier: GPL-2.0-only
/* Weighs a binary's size against where it comes from and what was being recorded. */
#include <sys/stat.h>

#include "record/plugins/store/outline_plan.h"
#include "record/plugins/store/store_worth.h"

/* A file that need not be copied whole is, once its samples make that worth the space. */
#define BYTES_PER_SAMPLE (4 * KIB)
/* For a file that merely ran on a machine that was sampled as a whole. */
#define BYSTANDER_FREE_SIZE (16 * MIB)

/* A package's file stays where it is until an upgrade, and can be installed again. */
static bool is_installed(const char *path, const struct stat *status)
{
	static const char *const places[] = { "/usr/",	     "/lib",	    "/bin/", "/sbin/",
					      "/nix/store/", "/gnu/store/", "/snap/" };
	struct stat there;

	if (g_str_has_prefix(path, "/usr/local/") || status->st_uid || stat(path, &there) ||
	    there.st_size != status->st_size || there.st_mtime != status->st_mtime)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		if (g_str_has_prefix(path, places[i]))
			return true;
	return false;
}

u64 store_samples_needed(int fd, const char *path, bool samples_everybody)
{
	bool has_dwarf = file_has_dwarf(fd);
	struct stat status = {};
	u64 size;

	fstat(fd, &status);
	size = (u64)status.st_size;
	if (!has_dwarf && is_installed(path, &status))
		return size / BYTES_PER_SAMPLE + 1;
	if (samples_everybody)
		return (size - MIN(size, BYSTANDER_FREE_SIZE)) / BYTES_PER_SAMPLE + 1;
	/* Callers need their lines, and which files hold any is only known after unwinding. */
	return has_dwarf ? 0 : 1;
}
