// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/text.h"
#include "resolve/elf/got.h"
#include "resolve/spin_finder.h"
#include "runtime/runtime.h"
#include "unwind/isa_list.h"

struct spin_binary {
	struct binary *binary;
	u8 runtime; /* whose code the map has, or RUNTIME_NONE */
	bool sought_library;
	bool sought_stripped_copy;
	struct spin_map map;
};

struct import_finder {
	struct binary *binary;
	struct got *got;
	GStringChunk *names;
};

void spin_finder_deinit(struct spin_finder *finder)
{
	for (size_t i = 0; i < finder->binaries.capacity; i++) {
		struct spin_binary *known = (void *)(uintptr_t)finder->binaries.slots[i].value;

		if (!known)
			continue;
		ranges_deinit(&known->map.functions);
		ranges_deinit(&known->map.spins);
		g_free(known);
	}
	table_deinit(&finder->binaries);
}

/* Of aliases, the shortest is the one that programs call. */
static void name_enter(void *names, const char *linker_name, u64 elf_addr, u8 type)
{
	const char *other = (const char *)(uintptr_t)table_get(names, elf_addr);

	if (!other || strlen(linker_name) < strlen(other))
		table_put(names, elf_addr, (uintptr_t)linker_name);
}

/* Reads .eh_frame itself, since a static program has no search table. */
static struct ranges extents_read(const struct elf_file *file)
{
	struct elf_section section;
	struct ranges extents = {};
	struct cursor all = {};

	if (elf_file_find_section(file, ".eh_frame", &section))
		all = elf_file_section_bytes(file, &section.header);
	for (struct cursor rest = all; cursor_left(&rest);) {
		u64 start_field =
			section.header.sh_addr + (u64)(rest.at - all.at) + 2 * sizeof(u32);
		struct cursor entry = cursor_split(&rest, cursor_u32(&rest));
		u32 cie_distance = cursor_u32(&entry);
		u64 addr = start_field + (u64)(s64)(s32)cursor_u32(&entry);
		u64 end_addr = addr + cursor_u32(&entry);

		if (cie_distance && !entry.failed && addr < end_addr)
			ranges_add(&extents, addr, end_addr, 0);
	}
	ranges_sort(&extents);
	return extents;
}

static GArray *functions_list(struct binary *binary)
{
	const struct elf_file *file = binary_file(binary);
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct spin_function));
	struct ranges extents = extents_read(file);
	g_auto(Table) names = {};
	u64 done_addr = 0;

	symtab_visit(binary_symtab(binary), name_enter, &names);
	for (const struct addr_range *at = extents.items; at && at < extents.items + extents.count;
	     at++) {
		struct cursor rest = elf_file_bytes_at(file, at->addr);
		struct spin_function function = {
			at->addr, cursor_split(&rest, at->end_addr - at->addr),
			(const char *)(uintptr_t)table_get(&names, at->addr)
		};

		if (rest.failed || at->addr < done_addr || binary_is_plt(binary, at->addr))
			continue;
		g_array_append_val(functions, function);
		done_addr = at->end_addr;
	}
	ranges_deinit(&extents);
	return functions;
}

static const char *import_at(void *context, u64 elf_addr)
{
	struct import_finder *imports = context;
	const struct got_target *target = got_slot(imports->got, elf_addr);
	const struct elf_symbol *stub = binary_is_plt(imports->binary, elf_addr) ?
						binary_symbol(imports->binary, elf_addr) :
						NULL;

	if (stub)
		return text_intern(imports->names, g_strndup(stub->name, strcspn(stub->name, "@")));
	return target ? target->import : NULL;
}

static void map_make(struct spin_binary *known, u8 runtime)
{
	const struct elf_file *file = binary_file(known->binary);
	g_autoptr(GArray) functions = functions_list(known->binary);
	struct import_finder imports = { known->binary, got_new(file), g_string_chunk_new(KIB) };
	const struct spin_source source = { isa_of_machine(file->header.e_machine),
					    elf_file_section(file, ".dynstr"), functions, import_at,
					    &imports };

	known->runtime = runtime;
	if (source.isa)
		runtimes[runtime]->spin->map_fill(&known->map, &source);
	ranges_sort(&known->map.functions);
	ranges_sort(&known->map.spins);
	got_free(imports.got);
	g_string_chunk_free(imports.names);
}

static bool has_runtime(const struct spin_binary *known, const struct spin_ops *ops,
			const struct elf_symbol *symbol)
{
	const struct elf_file *file = binary_file(known->binary);

	if (!known->sought_library && ops->is_library(elf_file_section(file, ".dynstr")))
		return true;
	if (symbol)
		return !symbol->is_plt && ops->owns_symbol(symbol->linker_name);
	return !known->sought_stripped_copy && !symtab_has_statics(binary_symtab(known->binary)) &&
	       ops->may_be_within(elf_file_section(file, ".dynstr"),
				  elf_file_section(file, ".rodata"));
}

struct spin_mark spin_find(struct spin_finder *finder, struct binary *binary,
			   const struct elf_symbol *symbol, u64 elf_addr)
{
	struct spin_binary *known =
		(void *)(uintptr_t)table_get(&finder->binaries, (uintptr_t)binary);
	const struct addr_range *range;

	if (!known) {
		known = g_new0(struct spin_binary, 1);
		known->binary = binary;
		table_put(&finder->binaries, (uintptr_t)binary, (uintptr_t)known);
	}
	for (u8 id = 0; id < RUNTIME_COUNT && !known->runtime; id++)
		if (runtimes[id]->spin && has_runtime(known, runtimes[id]->spin, symbol))
			map_make(known, id);
	known->sought_library = true;
	known->sought_stripped_copy |= !symbol;
	if (!known->runtime)
		return (struct spin_mark){};
	range = ranges_find(&known->map.spins, elf_addr) ?:
			ranges_find(&known->map.functions, elf_addr);
	return range ? spin_mark_unpack(known->runtime, range->value) : (struct spin_mark){};
}

bool symbol_is_of_runtime(const struct elf_symbol *symbol)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->spin && runtimes[i]->spin->owns_symbol(symbol->linker_name))
			return true;
	return false;
}

char *spin_name(struct spin_mark mark, const struct elf_symbol *symbol)
{
	return g_strdup_printf("[%s]%s%s", runtimes[mark.runtime]->spin->names[mark.kind],
			       symbol ? " in " : "", symbol ? symbol->name : "");
}
