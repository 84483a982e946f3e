// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/filter.h"

void filter_init(struct filter *filter)
{
	*filter = (struct filter){ .until_ns = UINT64_MAX };
}

static void name_filter_deinit(struct name_filter *filter)
{
	g_clear_pointer(&filter->include, g_ptr_array_unref);
	g_clear_pointer(&filter->exclude, g_ptr_array_unref);
}

void filter_deinit(struct filter *filter)
{
	name_filter_deinit(&filter->processes);
	name_filter_deinit(&filter->threads);
	name_filter_deinit(&filter->modules);
	name_filter_deinit(&filter->tasks);
}

bool patterns_add(GPtrArray **patterns, const char *list)
{
	g_auto(GStrv) pieces = g_strsplit(list, ",", 0);
	bool has_any = false;

	if (!*patterns)
		*patterns = g_ptr_array_new_with_free_func(g_free);
	/* The commas and spaces may belong to one name. */
	g_ptr_array_add(*patterns, g_strdup(list));
	for (char **piece = pieces; *piece; piece++) {
		if (!*g_strstrip(*piece))
			continue;
		g_ptr_array_add(*patterns, g_strdup(*piece));
		has_any = true;
	}
	return has_any;
}

static bool patterns_match(const GPtrArray *patterns, const char *const *names)
{
	for (; *names; names++) {
		g_autofree char *name = g_utf8_make_valid(*names, -1);

		pointers_for_each(char, pattern, patterns) {
			g_autofree char *glob = g_utf8_make_valid(pattern, -1);

			if (g_pattern_match_simple(glob, name))
				return true;
		}
	}
	return false;
}

bool name_filter_keeps(const struct name_filter *filter, const char *const *names)
{
	if (filter->exclude && patterns_match(filter->exclude, names))
		return false;
	return !filter->include || patterns_match(filter->include, names);
}

bool filter_is_set(const struct filter *filter)
{
	return name_filter_is_set(&filter->processes) || name_filter_is_set(&filter->threads) ||
	       name_filter_is_set(&filter->modules) || name_filter_is_set(&filter->tasks) ||
	       filter->has_cpus || filter_has_time(filter);
}
