// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of Free Pascal: UNIT$_$CLASS_$__$$_METHOD$PARAMETER$$RESULT. */
#include "resolve/mangling/scheme.h"

#define ROUTINE_MARK "_$$_"

/* The unit, classes and outer routines, each without its parameters. */
static void scopes_put(const char *name, const char *end, GString *out)
{
	g_autoptr(GString) all = g_string_new_len(name, end - name);
	g_auto(GStrv) scopes = NULL;

	g_string_replace(all, "$_$", " ", 1);
	g_string_replace(all, "_$_", " ", 0);
	scopes = g_strsplit(all->str, " ", 0);
	for (char **scope = scopes; *scope; scope++) {
		const char *start = *scope + (**scope == '$');

		if (*start)
			g_string_append_printf(out, "%.*s.", (int)strcspn(start, "$"), start);
	}
}

bool pascal_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *mark = strstr(name, ROUTINE_MARK), *at;
	size_t length;

	text_take(&name, "P$");
	if (!mark || mark <= name)
		return false;
	scopes_put(name, mark, out);
	at = mark + strlen(ROUTINE_MARK);
	text_take(&at, "$"); /* of an operator */
	length = strcspn(at, "$");
	g_string_append_len(out, at, (gssize)length);
	if (!length)
		return false;
	at += length;
	for (const char *separator = "("; *at && at[1] && at[1] != '$'; separator = ", ") {
		length = strcspn(++at, "$");
		g_string_append_printf(out, "%s%.*s", separator, (int)length, at);
		at += length;
		if (!*at || !at[1] || at[1] == '$')
			g_string_append_c(out, ')');
	}
	return true;
}
