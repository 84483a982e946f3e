// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the names of methods for GNU's Objective-C runtime: _i_Class_Category_selector_. */
#include "resolve/mangling/scheme.h"

#define MAX_UNDERSCORES 16

/* Each part may have underscores of its own, so the symbols of classes and categories decide. */
static const char *part_end(const char *start, const char *from, const char *prefix,
			    const struct name_clues *clues)
{
	const char *found = NULL, *end = from;

	for (int i = 0; i < MAX_UNDERSCORES && *end && (end = strchr(end + 1, '_')); i++)
		if (clues_have(clues, prefix, start, (size_t)(end - start), ""))
			found = found && !clues->has_symbol ? found : end;
	return found;
}

bool objective_c_decode(const char *name, const struct name_clues *clues, GString *out)
{
	bool is_of_class = text_take(&name, "_c_");
	const char *class_end, *category_end, *selector;

	if (!clues_show(clues, LANGUAGE_OBJECTIVE_C) || !(is_of_class || text_take(&name, "_i_")))
		return false;
	class_end = part_end(name, name, "__objc_class_name_", clues);
	if (!class_end)
		return false;
	category_end = class_end[1] == '_' ?
			       class_end + 1 :
			       part_end(name, class_end, "__objc_category_name_", clues);
	if (!category_end || !category_end[1])
		return false;
	g_string_append_printf(out, "%c[%.*s", is_of_class ? '+' : '-', (int)(class_end - name),
			       name);
	if (category_end > class_end + 1)
		g_string_append_printf(out, "(%.*s)", (int)(category_end - class_end - 1),
				       class_end + 1);
	g_string_append_c(out, ' ');
	selector = category_end + 1;
	/* Colons became underscores. A selector that has any ends with one. */
	for (const char *at = selector, *first = at + strspn(at, "_"), *last = at + strlen(at) - 1;
	     *at; at++)
		g_string_append_c(out, *at == '_' && at > first && *last == '_' ? ':' : *at);
	g_string_append_c(out, ']');
	return true;
}
