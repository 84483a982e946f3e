// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/elf/symbol_names.h"

#include "base/linker_name.h"

/* A bound on the work, since any number of symbols can share one long name. */
#define NAMES_MAX_SIZE (256 * MIB)

struct function {
	const char *linker_name;
	u64 addr;
};

void symbol_names_deinit(struct symbol_names *names)
{
	g_clear_pointer(&names->files, g_ptr_array_unref);
	g_clear_pointer(&names->all, g_hash_table_unref);
	g_clear_pointer(&names->numbers, g_hash_table_unref);
}

void symbol_names_add_file(struct symbol_names *names, const struct elf_file *file)
{
	names->files = names->files ?: g_ptr_array_new();
	g_ptr_array_add(names->files, (void *)file);
}

static void table_list(struct symbol_names *names, const struct elf_file *file,
		       const struct elf_section *table, GArray *functions, u64 *size)
{
	Elf_Data *data = elf_getdata(table->handle, NULL);
	GElf_Sym symbol;

	for (int i = 1; *size < NAMES_MAX_SIZE && gelf_getsym(data, i, &symbol); i++) {
		char *name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);

		if (!name)
			continue;
		*size += strlen(name);
		g_hash_table_add(names->all, name);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			g_array_append_val(functions, ((struct function){ name, symbol.st_value }));
	}
}

static bool has_symbol(void *all, const char *name)
{
	return g_hash_table_contains(all, name);
}

static struct name_clues clues_of(const struct symbol_names *names)
{
	return (struct name_clues){ names->languages, has_symbol, names->all };
}

static int function_compare(const void *left, const void *right)
{
	return COMPARE(((const struct function *)left)->addr,
		       ((const struct function *)right)->addr);
}

static char *stem_of(const char *linker_name)
{
	return g_strndup(linker_name,
			 MIN(linker_name_parse(linker_name).stem_length, NAME_MAX_LENGTH));
}

/* By address. The pieces of a function have its stem, and its aliases its address. */
static void numbers_give(struct symbol_names *names, GArray *functions)
{
	g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct name_clues clues = clues_of(names);

	g_array_sort(functions, function_compare);
	array_for_each(struct function, function, functions) {
		char *stem = stem_of(function->linker_name), *name, *other_stem;
		const struct function *other;
		guint number;

		name = g_hash_table_add(seen, stem) ? name_demangle_lossy(stem, &clues) : NULL;
		other = name ? g_hash_table_lookup(latest, name) : NULL;
		if (name)
			g_hash_table_insert(latest, name, function);
		if (!other)
			continue;
		other_stem = stem_of(other->linker_name);
		number = GPOINTER_TO_UINT(g_hash_table_lookup(names->numbers, other_stem)) ?: 1;
		g_hash_table_insert(names->numbers, other_stem, GUINT_TO_POINTER(number));
		g_hash_table_insert(names->numbers, g_strdup(stem),
				    GUINT_TO_POINTER(number + (other->addr != function->addr)));
	}
}

static void names_index(struct symbol_names *names)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	u64 size = 0;

	names->all = g_hash_table_new(g_str_hash, g_str_equal);
	names->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	pointers_for_each(const struct elf_file, file, names->files) {
		sections_for_each(section, file)
			if (section.header.sh_type == SHT_SYMTAB ||
			    section.header.sh_type == SHT_DYNSYM)
				table_list(names, file, &section, functions, &size);
	}
	numbers_give(names, functions);
}

char *symbol_names_read(struct symbol_names *names, const char *linker_name)
{
	g_autofree char *stem = NULL, *name = NULL;
	struct name_clues clues;
	guint number;

	if (!names->languages)
		return name_readable(linker_name);
	if (!names->all)
		names_index(names);
	clues = clues_of(names);
	stem = stem_of(linker_name);
	name = name_readable_with(linker_name, &clues);
	number = GPOINTER_TO_UINT(g_hash_table_lookup(names->numbers, stem));
	return number ? g_strdup_printf("%s [#%u]", name, number) : g_steal_pointer(&name);
}
