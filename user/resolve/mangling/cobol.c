// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of GnuCOBOL, whose program PAY-ROLL is PAY__ROLL_, entered by PAY__ROLL. */
#include "resolve/mangling/scheme.h"

bool cobol_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *end = tail_of(name, "_"), *number = end;
	size_t mark_count = strlen(end);

	if (!clues_show(clues, LANGUAGE_COBOL) || end == name ||
	    !clues_have(clues, "", name, (size_t)(end - name), "_module_init"))
		return false;
	/* A nested program has its number, and one more underscore. */
	while (number > name && g_ascii_isdigit(number[-1]))
		number--;
	if (number < end && number > name + 1 && number[-1] == '_' && number[-2] != '_' &&
	    clues_have(clues, "", name, (size_t)(end - name), "__")) {
		end = number - 1;
		mark_count--;
	}
	name += *name == '_' && g_ascii_isdigit(name[1]) && name + 1 < end;
	g_string_append_len(out, name, end - name);
	g_string_replace(out, "__", "-", 0);
	g_string_append(out, mark_count ? "" : " (entry)");
	return true;
}
