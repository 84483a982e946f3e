// SPDX-License-Identifier: GPL-2.0-only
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

static bool list_matches(const char *list, const char *name)
{
	g_autofree char *whole = g_utf8_make_valid(list, -1);
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	g_auto(GStrv) patterns = g_strsplit(whole, ",", 0);

	for (char **pattern = patterns; *pattern; pattern++)
		if (g_pattern_match_simple(g_strstrip(*pattern), valid))
			return true;
	/* Tries the whole list as one pattern too, as a name may hold commas and spaces. */
	return g_pattern_match_simple(whole, valid);
}

static bool lists_match(const GPtrArray *lists, const char *const *names)
{
	for (; *names; names++)
		pointers_for_each(const char, list, lists)
			if (list_matches(list, *names))
				return true;
	return false;
}

bool name_filter_keeps(const struct name_filter *filter, const char *const *names)
{
	if (filter->exclude && lists_match(filter->exclude, names))
		return false;
	return !filter->include || lists_match(filter->include, names);
}

bool filter_is_set(const struct filter *filter)
{
	return name_filter_is_set(&filter->processes) || name_filter_is_set(&filter->threads) ||
	       name_filter_is_set(&filter->modules) || name_filter_is_set(&filter->tasks) ||
	       filter->has_cpus || filter_has_time(filter);
}
