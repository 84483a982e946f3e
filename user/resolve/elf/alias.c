// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "resolve/elf/alias.h"

#define ALIASES_SHOWN 4

/* In the order of preference, for the name to show. */
enum alias_kind {
	ALIAS_ORDINARY,
	ALIAS_WEAK,	/* in C, weak is how a library adds a second name */
	ALIAS_RESERVED, /* how the C library names its own: __write, _IO_puts */
	ALIAS_INTERNAL, /* the same, and local */
	ALIAS_OBSOLETE,
};

static enum alias_kind alias_kind(const struct alias *alias)
{
	bool is_mangled = !g_str_has_prefix(alias->linker_name, alias->name);

	if (alias->is_obsolete)
		return ALIAS_OBSOLETE;
	if (is_mangled)
		return ALIAS_ORDINARY;
	if (g_str_has_prefix(alias->name, "__") || g_str_has_prefix(alias->name, "_IO_"))
		return alias->binding == STB_LOCAL ? ALIAS_INTERNAL : ALIAS_RESERVED;
	return alias->binding == STB_WEAK ? ALIAS_WEAK : ALIAS_ORDINARY;
}

static int alias_compare(const void *left, const void *right)
{
	const struct alias *a = left, *b = right;
	enum alias_kind kind = alias_kind(a);

	if (kind != alias_kind(b))
		return COMPARE(kind, alias_kind(b));
	if (kind != ALIAS_ORDINARY && strlen(a->name) != strlen(b->name))
		return COMPARE(strlen(a->name), strlen(b->name));
	return strcmp(a->name, b->name);
}

size_t aliases_reduce(struct alias *aliases, size_t count)
{
	size_t distinct = 1;

	qsort(aliases, count, sizeof(*aliases), alias_compare);
	for (size_t i = 1; i < count && alias_kind(&aliases[i]) == ALIAS_ORDINARY; i++) {
		struct alias next = aliases[i];

		if (!strcmp(next.name, aliases[distinct - 1].name))
			continue;
		aliases[i] = aliases[distinct];
		aliases[distinct++] = next;
	}
	return distinct;
}

char *aliases_join(const struct alias *aliases, size_t count)
{
	size_t shown = count > ALIASES_SHOWN ? ALIASES_SHOWN - 1 : count;
	GString *text = g_string_new(aliases[0].name);

	for (size_t i = 1; i < shown; i++)
		g_string_append_printf(text, " or %s", aliases[i].name);
	if (shown < count)
		g_string_append_printf(text, " or %zu more", count - shown);
	return g_string_free(text, FALSE);
}
