// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include <elfutils/debuginfod.h>

#include "base/file.h"
#include "base/shortage.h"
#include "resolve/locate/debuginfod.h"

#define LIBRARY_NAME "libdebuginfod.so.1"
#define LIBRARY_FUNCTION(servers, name) ((typeof(name) *)dlsym((servers)->library, #name))

struct debuginfod {
	const struct notices *notices;
	GMutex lock;
	void *library; /* loaded on demand, as it and its dozens of dependencies slow every start */
	struct debuginfod_client *client;
	bool is_off; /* not wanted, or it has failed */
};

struct debuginfod *debuginfod_new(const struct notices *notices)
{
	struct debuginfod *servers = g_atomic_rc_box_new0(struct debuginfod);

	servers->notices = notices;
	g_mutex_init(&servers->lock);
	return servers;
}

struct debuginfod *debuginfod_ref(struct debuginfod *servers)
{
	return g_atomic_rc_box_acquire(servers);
}

static void debuginfod_deinit(void *box)
{
	struct debuginfod *servers = box;

	if (servers->client)
		LIBRARY_FUNCTION(servers, debuginfod_end)(servers->client);
	g_mutex_clear(&servers->lock);
}

void debuginfod_unref(struct debuginfod *servers)
{
	g_atomic_rc_box_release_full(servers, debuginfod_deinit);
}

static bool debuginfod_connect(struct debuginfod *servers)
{
	const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!urls || !urls[strspn(urls, " ")])
		return false;
	servers->library = dlopen(LIBRARY_NAME, RTLD_NOW);
	if (servers->library)
		servers->client = LIBRARY_FUNCTION(servers, debuginfod_begin)();
	if (!servers->client)
		notice(servers->notices,
		       "DEBUGINFOD_URLS is set, but %s cannot be used; install it to download debug files",
		       LIBRARY_NAME);
	return servers->client;
}

char *debuginfod_fetch(struct debuginfod *servers, const struct file_id *id, const char *role)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&servers->lock);
	typeof(debuginfod_find_debuginfo) *find;
	auto_close int fd = -1;
	char *path = NULL;

	if (!servers->is_off && !servers->client)
		servers->is_off = !debuginfod_connect(servers);
	if (servers->is_off || id->kind != FILE_ID_BUILD)
		return NULL;
	find = strcmp(role, "executable") ? LIBRARY_FUNCTION(servers, debuginfod_find_debuginfo) :
					    LIBRARY_FUNCTION(servers, debuginfod_find_executable);
	fd = find(servers->client, id->bytes, id->size, &path);
	if (fd < 0 && fd != -ENOENT) {
		shortage_note(-fd);
		/* Asking again would wait out the same timeout for every binary. */
		notice(servers->notices,
		       "debuginfod failed (%s), so nothing more is downloaded; check DEBUGINFOD_URLS",
		       g_strerror(-fd));
		servers->is_off = true;
	}
	return fd < 0 ? NULL : path;
}
