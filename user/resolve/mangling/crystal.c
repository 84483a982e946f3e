// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of Crystal, which are text after a mark: *Tree#grow<Int32>:Int32. */
#include "resolve/mangling/scheme.h"

bool crystal_decode(const char *name, const struct name_clues *clues, GString *out)
{
	const char *end = name + strlen(name);
	int nesting = 0;

	if (!text_take(&name, "*") || !*name)
		return false;
	/* Without the type of the result, which follows the last single colon outside brackets. */
	for (const char *at = end; --at > name;) {
		nesting += (*at == ')') - (*at == '(');
		if (!nesting && *at == ':' && at[-1] != ':' && at[1] != ':') {
			end = at;
			break;
		}
	}
	g_string_append_len(out, name, end - name);
	return true;
}
