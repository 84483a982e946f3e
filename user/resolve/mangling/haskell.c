// SPDX-License-Identifier: GPL-2.0-only
/* Decodes GHC's names, which are in its Z-encoding: base_GHCziBase_zpzp_info. */
#include "resolve/mangling/scheme.h"

#define MAX_TUPLE_SIZE 64

/* Pairs of the letter after a z or a Z, and what they stand for. */
static const char lower_codes[] = "zza&b|c^d$e=g>h#i.l<m-n!p+q'r\\s/t*u_v%";
static const char upper_codes[] = "ZZL(R)M[N]C:";

static bool code_put(const char **at, GString *out)
{
	const char *code = *at + 1;
	bool is_lower = **at == 'z';
	char *end;
	u64 number;

	for (const char *pair = is_lower ? lower_codes : upper_codes; *pair; pair += 2) {
		if (*code == pair[0]) {
			g_string_append_c(out, pair[1]);
			*at = code + 1;
			return true;
		}
	}
	number = g_ascii_strtoull(code, &end, is_lower ? 16 : 10);
	if (!g_ascii_isdigit(*code) || !*end)
		return false;
	*at = end + 1;
	if (is_lower) {
		g_string_append_unichar(out, (gunichar)number);
		return *end == 'U' && number && g_unichar_validate((gunichar)number);
	}
	g_string_append(out, *end == 'H' ? "(#" : "(");
	for (u64 i = 1; i < MIN(number, MAX_TUPLE_SIZE); i++)
		g_string_append_c(out, ',');
	g_string_append(out, *end == 'H' ? "#)" : ")");
	return *end == 'T' || *end == 'H';
}

static bool part_put(const char *at, const char *end, GString *out)
{
	while (at < end) {
		if (*at != 'z' && *at != 'Z')
			g_string_append_c(out, *at++);
		else if (!code_put(&at, out))
			return false;
	}
	return at == end;
}

/* A dot before a capital, as in Data.List, is nothing that a C name would have. */
static bool has_dot(const char *module, const char *end)
{
	const char *dot = strstr(module, "zi");

	return dot && dot < end && g_ascii_isupper(dot[2]);
}

bool haskell_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *end = strrchr(name, '_'), *module = name, *function;

	if (!end || (!g_str_equal(end, "_info") && !g_str_equal(end, "_slow")))
		return false;
	if (!g_ascii_isupper(*name))
		module = strchr(name, '_') + 1;
	function = strchr(module, '_');
	if (!g_ascii_isupper(*module) || !function || function + 1 >= end)
		return false;
	if (!has_dot(module, function) &&
	    !(clues_show(clues, LANGUAGE_HASKELL) &&
	      (clues_have(clues, "", name, (size_t)(end - name), "_closure") ||
	       clues_have(clues, "", name, (size_t)(function - name), "_zdtrModule_closure"))))
		return false;
	if (end - function > (ptrdiff_t)strlen("_con") && g_str_has_suffix(name, "_con_info"))
		end -= strlen("_con");
	if (!part_put(module, function, out))
		return false;
	g_string_append_c(out, '.');
	return part_put(function + 1, end, out);
}
