// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of gccgo, version 11 and later: net_1http.body.Read. */
#include "resolve/mangling/scheme.h"

static const char code_letters[] = "_0123456789abc";
static const char code_meanings[] = "_./*,{}[]()\" ;";

static bool escape_put(const char **at, GString *out)
{
	const char *letter = **at ? strchr(code_letters, **at) : NULL;
	int size = **at == 'x' ? 1 : **at == 'u' ? 2 : **at == 'U' ? 4 : 0;
	gunichar code = 0;

	if (!letter && !size)
		return false;
	for (++*at; size--; *at += 2) {
		if (!g_ascii_isxdigit((*at)[0]) || !g_ascii_isxdigit((*at)[1]))
			return false;
		code = code << 8 | (u8)hex_byte(*at);
	}
	code = letter ? (gunichar)code_meanings[letter - code_letters] : code;
	g_string_append_unichar(out, code);
	return code && g_unichar_validate(code);
}

bool gccgo_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *dot = strchr(name, '.');

	/* In C, a number follows the dot of a nested function or of an OpenMP region. */
	if (!clues_show(clues, LANGUAGE_GO) || !dot || g_ascii_isdigit(*(strrchr(name, '.') + 1)))
		return false;
	while (*name) {
		if (text_take(&name, ".."))
			g_string_append_c(out, '.');
		else if (!text_take(&name, "_"))
			g_string_append_c(out, *name++);
		else if (!escape_put(&name, out))
			return false;
	}
	return true;
}
