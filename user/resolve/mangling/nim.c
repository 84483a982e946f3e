// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of Nim: harvest__my95orchard_2, and since 2.0 harvest__my95orchard_u2. */
#include "resolve/mangling/scheme.h"

static const char *const words[][2] = {
	{ "dollar", "$" }, { "percent", "%" },	  { "amp", "&" },   { "roof", "^" },
	{ "emark", "!" },  { "qmark", "?" },	  { "star", "*" },  { "plus", "+" },
	{ "minus", "-" },  { "backslash", "\\" }, { "slash", "/" }, { "eq", "=" },
	{ "lt", "<" },	   { "gt", ">" },	  { "tilde", "~" }, { "colon", ":" },
	{ "dot", "." },	   { "at", "@" },	  { "bar", "|" },
};

static bool sign_put(const char **at, GString *out)
{
	if (**at == 'X' && hex_byte(*at + 1)) {
		g_string_append_c(out, hex_byte(*at + 1));
		*at += 3;
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (text_take(at, words[i][0])) {
			g_string_append(out, words[i][1]);
			return true;
		}
	}
	return false;
}

/* An operator, a hook such as =destroy, or a setter such as len=. */
static void signs_put(const char *name, GString *out)
{
	size_t start = out->len;
	const char *at = name;

	while (sign_put(&at, out))
		continue;
	if (!*at)
		return;
	g_string_truncate(out, start);
	if (g_str_has_suffix(name, "eq"))
		g_string_append_printf(out, "%.*s=", (int)(strlen(name) - 2), name);
	else
		g_string_append_printf(out, "%s%s", g_str_has_prefix(name, "eq") ? "=" : "",
				       name + (g_str_has_prefix(name, "eq") ? 2 : 0));
}

/* Z parts directories. Other characters than small letters, and since 2.0 digits, are numbers. */
static void module_put(const char *at, const char *end, bool keeps_digits, GString *out)
{
	const char *slash = memrchr(at, 'Z', (size_t)(end - at));

	for (at = slash ? slash + 1 : at; at < end; at++) {
		int code = at + 1 < end && g_ascii_isdigit(at[0]) && g_ascii_isdigit(at[1]) ?
				   10 * (at[0] - '0') + at[1] - '0' :
				   0;

		if (code == '_' || (g_ascii_isalnum(code) && !keeps_digits)) {
			g_string_append_c(out, (char)code);
			at++;
		} else {
			g_string_append_c(out, *at);
		}
	}
}

bool nim_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *end = strrchr(name, '_'), *module = g_strrstr(name, "__"), *number;
	g_autofree char *function = NULL;

	if (!clues_show(clues, LANGUAGE_NIM) || !module || module == name ||
	    strchr(module + 2, '_') != end || *name == '_')
		return false;
	number = end + 1 + (end[1] == 'u');
	if (!*number || number[strspn(number, DIGITS)] || end == module + 2)
		return false;
	module_put(module + 2, end, end[1] == 'u', out);
	g_string_append_c(out, '.');
	function = g_strndup(name, (size_t)(module - name) - (module[-1] == '_'));
	if (module[-1] == '_')
		signs_put(function, out);
	else
		g_string_append(out, function);
	return true;
}
