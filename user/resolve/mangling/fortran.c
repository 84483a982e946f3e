// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of Fortran modules. Compilers lower the case, so capitals are their marks. */
#include "resolve/mangling/scheme.h"

#define NAME_CHARACTERS LOWER DIGITS "_."

/* __physics_MOD_integrate */
static bool gfortran_decode(const char *name, GString *out)
{
	const char *end = name + strspn(name, NAME_CHARACTERS), *function = end;

	if (end < name + 2 || end[-1] != '_' || !text_take(&function, "MOD_") || !*function)
		return false;
	g_string_append_printf(out, "%.*s::%s", (int)(end - 1 - name), name, function);
	return true;
}

/* _QMphysicsPintegrate, with a mark for each module, submodule and host procedure. */
static bool flang_decode(const char *at, GString *out)
{
	while (*at && strchr("MSF", *at)) {
		size_t length = strspn(++at, NAME_CHARACTERS);

		if (length)
			g_string_append_printf(out, "%.*s::", (int)length, at);
		at += length;
	}
	if (!text_take(&at, "P") || !g_ascii_islower(*at) || at[strspn(at, NAME_CHARACTERS)])
		return false;
	g_string_append(out, at);
	return true;
}

bool fortran_decode(const char *name, const struct name_clues *clues, GString *out)
{
	if (text_take(&name, "__"))
		return gfortran_decode(name, out);
	return text_take(&name, "_Q") && flang_decode(name, out);
}
