// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <string.h>

#include "analyze/function_match.h"
#include "base/error.h"
#include "analyze/names/name_match.h"

/* If the user typed "NAME [TAG]", @typed is NAME and @tag is TAG. Otherwise @tag is NULL. */
static bool frame_matches(const struct frames *frames, u32 id, const char *typed, const char *tag,
			  enum name_match strictness)
{
	const struct frame *frame = frame_get(frames, id);
	const char *module = module_get(frames, frame->module)->name;
	size_t length = strlen(module);

	if (!strncmp(typed, module, length) && typed[length] == ':' && typed[length + 1] != ':')
		typed += length + 1;
	if (tag)
		return function_name_matches(strictness, typed, frame->name) &&
		       function_fits_tag(frame->identity, tag);
	return function_name_matches(strictness, typed, frame->function) ||
	       (strictness != MATCH_SAME && function_name_matches(strictness, typed, frame->name));
}

static bool fail_no_match(const struct frames *frames, const char *typed, GError **error)
{
	struct nearest_names nearest = { typed };
	g_autofree char *list = NULL;

	array_for_each(struct frame, frame, frames->all)
		nearest_names_offer(&nearest, frame->function);
	list = nearest_names_list(&nearest);
	if (nearest_names_are_near(&nearest))
		return fail(error, "no selected sample has a function '%s'; did you mean %s", typed,
			    list);
	return fail(
		error,
		"no selected sample has a function '%s'%s%s; 'blip report --limit 0' lists them, and * is a wildcard",
		typed, list ? ", or one nearer to it than " : "", list ?: "");
}

static bool matches_find(const struct frames *frames, const char *typed, const char *tag,
			 bool *matches)
{
	bool has_any = false;

	for (enum name_match strictness = 0; !has_any && strictness < MATCH_COUNT; strictness++) {
		for (u32 id = 0; id < frames->all->len; id++) {
			matches[id] = frame_matches(frames, id, typed, tag, strictness);
			has_any |= matches[id];
		}
	}
	return has_any;
}

bool *function_match(const struct frames *frames, const char *typed, GError **error)
{
	g_autofree char *wanted = g_strstrip(g_utf8_make_valid(typed, -1));
	g_autofree bool *matches = g_new0(bool, frames->all->len);
	g_autofree char *name = g_strdup(wanted);
	const char *tag = display_name_cut_tag(name);

	if (matches_find(frames, wanted, NULL, matches) ||
	    (tag && matches_find(frames, name, tag, matches)))
		return g_steal_pointer(&matches);
	fail_no_match(frames, wanted, error);
	return NULL;
}

u32 name_rules_apply(const struct name_rule *rule, const char *name)
{
	for (; rule->patterns; rule++) {
		g_autofree char *patterns = g_strdup(rule->patterns);

		for (char *rest = patterns; rest;)
			if (!fnmatch(strsep(&rest, " "), name, 0))
				return rule->value;
	}
	return rule->value;
}
