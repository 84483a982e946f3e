// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/demangle.h"
#include "resolve/kernel_names.h"
#include "resolve/ranges.h"

struct kernel_names {
	struct record_kernel_symbol *symbols;
	struct ranges ranges;
	GStringChunk *strings;
};

struct kernel_names *kernel_names_new(const struct capture_facts *facts)
{
	struct kernel_names *names = g_new0(struct kernel_names, 1);
	u64 index = 0;

	names->symbols = g_new(struct record_kernel_symbol, facts->kernel_symbols->len);
	names->strings = g_string_chunk_new(16 * KIB);
	array_for_each(const struct record_kernel_symbol, symbol, facts->kernel_symbols) {
		g_autofree char *name = name_readable(symbol->name);

		names->symbols[index] = *symbol;
		names->symbols[index].name = g_string_chunk_insert(names->strings, name);
		names->symbols[index].module =
			g_string_chunk_insert_const(names->strings, symbol->module);
		ranges_add(&names->ranges, symbol->addr, symbol->addr + symbol->size, index++);
	}
	ranges_sort(&names->ranges);
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	g_free(names->symbols);
	ranges_deinit(&names->ranges);
	g_string_chunk_free(names->strings);
	g_free(names);
}

/* Symbols have no time, so where one module followed another at an address, neither is named. */
const struct record_kernel_symbol *kernel_names_find(const struct kernel_names *names, u64 addr)
{
	const struct record_kernel_symbol *found = NULL;

	ranges_for_each(range, &names->ranges, addr) {
		const struct record_kernel_symbol *symbol = &names->symbols[range->value];

		if (found && symbol->module != found->module)
			return NULL;
		found = found ?: symbol;
	}
	return found;
}
