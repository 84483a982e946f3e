// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "base/account.h"
#include "base/real_path.h"

char *real_path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

/* What is left of @real_path after @top: nothing, or it starts with a slash. Otherwise NULL. */
static const char *rest_after(const char *real_path, const char *top)
{
	g_autofree char *real_top = realpath(top, NULL);
	const char *rest;

	if (!real_path || !real_top || !g_str_has_prefix(real_path, real_top))
		return NULL;
	rest = real_path + strlen(real_top) - g_str_equal(real_top, "/");
	return !*rest || *rest == '/' ? rest : NULL;
}

bool real_path_is_within(const char *real_path, const char *top)
{
	return rest_after(real_path, top);
}

bool real_path_is_in_project(const char *real_path)
{
	__attribute__((cleanup(account_deinit))) struct account user = {};
	const char *rest = rest_after(real_path, ".");
	g_autofree char *home = NULL;

	if (!rest || rest == real_path || strstr(rest, "/."))
		return false;
	account_init_invoker(&user);
	home = user.home ? realpath(user.home, NULL) : NULL;
	return !real_path_is_within(home, ".");
}
