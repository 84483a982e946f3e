// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "resolve/locate/sysroot.h"

#define LINK_LIMIT 40

static void component_drop(GString *done, size_t root_length)
{
	const char *slash = strrchr(done->str + root_length, '/');

	if (slash)
		g_string_truncate(done, (size_t)(slash - done->str));
}

char *sysroot_resolve(const char *root, const char *path)
{
	g_autoptr(GString) done = g_string_new(root), rest = g_string_new(path);

	for (unsigned int links = 0; rest->len;) {
		size_t length = strcspn(rest->str, "/");
		g_autofree char *name = g_strndup(rest->str, length), *target = NULL;

		g_string_erase(rest, 0, (ssize_t)MIN(length + 1, rest->len));
		if (!strcmp(name, ".."))
			component_drop(done, strlen(root));
		if (!length || !strcmp(name, ".") || !strcmp(name, ".."))
			continue;
		g_string_append_printf(done, "/%s", name);
		target = g_file_read_link(done->str, NULL);
		if (!target)
			continue;
		if (++links > LINK_LIMIT)
			return NULL;
		if (g_path_is_absolute(target))
			g_string_truncate(done, strlen(root));
		else
			component_drop(done, strlen(root));
		g_string_prepend(g_string_prepend_c(rest, '/'), target);
	}
	return g_strdup(done->str);
}
