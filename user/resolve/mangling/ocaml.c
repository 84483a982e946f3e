// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of OCaml: camlStdlib__List__map_236, and since 5.1 camlStdlib__List.map_333. */
#include "resolve/mangling/scheme.h"

/* dune puts a program's modules below these, which its author never sees. */
#define DUNE_PREFIX "Dune__exe__"

static const char *function_start(const char *name)
{
	const char *at = strchr(name, '.');

	if (at)
		return at + 1;
	/* A functor is a function whose name starts with a capital, as those of modules do. */
	for (const char *next = name; (next = strstr(next, "__")) && (!at || g_ascii_isupper(*at));)
		at = next += 2;
	return at;
}

bool ocaml_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *function, *end;

	if (!text_take(&name, "caml") || !g_ascii_isupper(*name))
		return false;
	text_take(&name, DUNE_PREFIX);
	function = function_start(name);
	if (!function)
		return false;
	end = tail_of(function, DIGITS);
	if (g_str_equal(function, "entry") && clues_show(clues, LANGUAGE_OCAML))
		end++;
	else if (!*end || end < function + 2 || end[-1] != '_')
		return false;
	/* The compiler's number is all that an anonymous function has. */
	end = end == function + strlen("fun_") && g_str_has_prefix(function, "fun_") ?
		      end + strlen(end) :
		      end - 1;
	g_string_append_len(out, name, function - name);
	g_string_replace(out, "__", ".", 0);
	for (const char *at = function; at < end; at++) {
		char escaped = *at == '$' && at + 2 < end ? hex_byte(at + 1) : 0;

		g_string_append_c(out, escaped ?: *at);
		at += escaped ? 2 : 0;
	}
	return true;
}
