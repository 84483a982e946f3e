// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <string.h>

#include "analyze/function_match.h"
#include "base/error.h"
#include "base/text.h"

typedef bool name_test(const char *typed, const char *name);

static bool is_same(const char *typed, const char *name)
{
	return !strcmp(typed, name);
}

/* Whether @name is @typed, but for parameters, template arguments or a clone's suffix. */
static bool is_stem(const char *typed, const char *name)
{
	const char *rest;

	if (!g_str_has_prefix(name, typed))
		return false;
	rest = name + strlen(typed);
	return !*rest || strchr("(<.[", *rest) || g_str_has_prefix(rest, " [");
}

/* Like is_stem(), but after a scope or a return type at the start of @name. */
static bool is_inner_stem(const char *typed, const char *name)
{
	int nesting = 0;

	for (const char *at = name; *at; at++) {
		nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		if (!nesting && (*at == ':' || *at == ' ') && is_stem(typed, at + 1))
			return true;
	}
	return false;
}

static bool is_glob(const char *typed, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);

	return g_pattern_match_simple(typed, valid);
}

static bool is_same_but_for_case(const char *typed, const char *name)
{
	return !g_ascii_strcasecmp(typed, name);
}

static name_test *const name_tests[MATCH_COUNT] = {
	is_same, is_stem, is_inner_stem, is_glob, is_same_but_for_case,
};

bool function_name_matches(enum name_match strictness, const char *typed, const char *name)
{
	return name_tests[strictness](typed, name);
}

/* If the user typed "NAME [TAG]", @typed is NAME and @tag is TAG. Otherwise @tag is NULL. */
static bool frame_matches(const struct frames *frames, u32 id, const char *typed, const char *tag,
			  name_test *test)
{
	const struct frame *frame = frame_get(frames, id);
	const char *module = module_get(frames, frame->module)->name;
	size_t length = strlen(module);

	if (!strncmp(typed, module, length) && typed[length] == ':' && typed[length + 1] != ':')
		typed += length + 1;
	if (tag)
		return test(typed, frame->name) && function_fits_tag(frame->identity, tag);
	return test(typed, frame->function) || (test != is_same && test(typed, frame->name));
}

static bool fail_no_match(const struct frames *frames, const char *typed, GError **error)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	array_for_each(struct frame, frame, frames->all) {
		size_t distance = text_distance(typed, frame->function);

		if (distance < least) {
			least = distance;
			nearest = frame->function;
		}
	}
	if (text_is_near(typed, least))
		return fail(error, "no selected sample has a function '%s'; did you mean '%s'?",
			    typed, nearest);
	return fail(
		error,
		"no selected sample has a function '%s'; 'blip report --limit 0' lists them, and * is a wildcard",
		typed);
}

static bool matches_find(const struct frames *frames, const char *typed, const char *tag,
			 bool *matches)
{
	bool has_any = false;

	for (size_t i = 0; !has_any && i < G_N_ELEMENTS(name_tests); i++) {
		for (u32 id = 0; id < frames->all->len; id++) {
			matches[id] = frame_matches(frames, id, typed, tag, name_tests[i]);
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
