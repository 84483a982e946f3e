// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of GNU Modula-2: StrIO_WriteString, and since GCC
 * 13 m2pim_StrIO_WriteString. */
#include "resolve/mangling/scheme.h"

static bool module_is_known(const char *name, const char *end, const struct name_clues *clues)
{
	return clues_have(clues, "_M2_", name, (size_t)(end - name), "_init");
}

bool modula_2_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *end;

	if (!clues_show(clues, LANGUAGE_MODULA_2))
		return false;
	if (g_str_has_prefix(name, "m2") && strspn(name, LOWER DIGITS) == strlen("m2pim") &&
	    name[strlen("m2pim")] == '_') {
		name += strlen("m2pim_");
		text_take(&name, "_M2_");
		end = strchr(name, '_');
	} else if (text_take(&name, "_M2_")) {
		end = strrchr(name, '_');
	} else {
		end = strchr(name, '_');
		end = end && module_is_known(name, end, clues) ? end : NULL;
	}
	if (!end || end == name || !end[1])
		return false;
	g_string_append_printf(out, "%.*s.%s", (int)(end - name), name, end + 1);
	return true;
}
