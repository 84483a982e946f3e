// SPDX-License-Identifier: GPL-2.0-only
#include "base/ranges.h"
#include "resolve/elf/demangle.h"
#include "resolve/kernel_names.h"

struct kernel_names {
	struct record_kernel_symbol *symbols;
	struct ranges functions; /* their values are indexes of @symbols */
	struct ranges modules;
	GStringChunk *strings;
};

/* Where the sizes of modules overlap, the code is that of the last to start. */
static const struct record_kernel_symbol *module_find(const struct kernel_names *names, u64 addr)
{
	const struct addr_range *range = ranges_find(&names->modules, addr);

	return range ? &names->symbols[range->value] : NULL;
}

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
		ranges_add(*name ? &names->functions : &names->modules, symbol->addr,
			   symbol->addr + symbol->size, index++);
	}
	ranges_sort(&names->functions);
	ranges_sort(&names->modules);
	/* A perf.data lists its symbols and its modules apart. */
	for (struct record_kernel_symbol *symbol = names->symbols; index--; symbol++)
		if (!*symbol->module)
			symbol->module = (module_find(names, symbol->addr) ?: symbol)->module;
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	g_free(names->symbols);
	ranges_deinit(&names->functions);
	ranges_deinit(&names->modules);
	g_string_chunk_free(names->strings);
	g_free(names);
}

/* Symbols have no time, so where one module followed another at an address, neither is named. */
const struct record_kernel_symbol *kernel_names_find(const struct kernel_names *names, u64 addr)
{
	const struct record_kernel_symbol *found = NULL;

	ranges_for_each(range, &names->functions, addr) {
		const struct record_kernel_symbol *symbol = &names->symbols[range->value];

		if (found && symbol->module != found->module)
			return NULL;
		found = found ?: symbol;
	}
	return found ?: module_find(names, addr);
}
