// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/elf/lost_symtab.h"

/* Fewer could fit the wrong strings by chance. */
#define LEAST_NAMES 8
#define MAX_TRIES 8
#define MAX_BEFORE_FILE 4
/* lld puts the sections' names between the symbols and theirs. */
#define MAX_NAMES_DISTANCE (64 * KIB)

static Elf64_Sym symbol_take(struct cursor *table)
{
	const u8 *bytes = cursor_take(table, sizeof(Elf64_Sym));
	Elf64_Sym symbol = {};

	if (bytes)
		memcpy(&symbol, bytes, sizeof(symbol));
	return symbol;
}

/* An empty symbol comes first, and then that of a section or, soon, of a source file. */
static bool is_table_start(struct cursor table)
{
	Elf64_Sym first = symbol_take(&table), second = symbol_take(&table), next;

	if (memcmp(&first, &(Elf64_Sym){}, sizeof(first)) != 0 || !second.st_shndx)
		return false;
	next = second;
	for (int i = 0; i < MAX_BEFORE_FILE; i++, next = symbol_take(&table))
		if (next.st_info == STT_FILE && next.st_shndx == SHN_ABS && !next.st_value)
			return true;
	return second.st_info == STT_SECTION && second.st_shndx == 1 && !second.st_name;
}

/* Steps over the symbols. The text after them makes no offset of a name, and no known type. */
static struct cursor table_take(struct cursor *rest)
{
	struct cursor next = *rest;
	u64 size = 0;

	for (;; size += sizeof(Elf64_Sym)) {
		Elf64_Sym symbol = symbol_take(&next);
		u8 binding = ELF64_ST_BIND(symbol.st_info);

		if (next.failed || symbol.st_name >= cursor_left(&next) || symbol.st_size >> 40 ||
		    (binding > STB_WEAK && binding != STB_GNU_UNIQUE))
			return cursor_split(rest, size);
	}
}

/* The size of @names if they are those of @table, or else 0. Only few names are ends of others. */
static u64 names_measure(struct cursor table, struct cursor names)
{
	u64 count = 0, whole = 0, last = 0;

	while (cursor_left(&table)) {
		u32 offset = symbol_take(&table).st_name;

		if (offset >= cursor_left(&names))
			return 0;
		count += offset != 0;
		whole += offset && names.at[offset] && !names.at[offset - 1];
		last = MAX(last, offset);
	}
	cursor_take(&names, last);
	last += strlen(cursor_string(&names)) + 1;
	return !names.failed && count >= LEAST_NAMES && whole > count * 2 / 3 ? last : 0;
}

/* Steps to the next table of strings: each begins and ends with a NUL. */
static bool strings_skip(struct cursor *rest)
{
	const u8 *end = memmem(rest->at, MIN(cursor_left(rest), MAX_NAMES_DISTANCE), "\0", 2);

	return end && cursor_take(rest, (u64)(end + 1 - rest->at));
}

bool lost_symtab_find(struct cursor file, u64 offset, GElf_Shdr *symbols, GElf_Shdr *names)
{
	struct cursor rest = file;
	const u8 *other;

	cursor_take(&rest, (offset + sizeof(u64) - 1) & ~(sizeof(u64) - 1));
	/* A binary that was appended has its own symbols. */
	other = memmem(rest.at, cursor_left(&rest), ELFMAG, SELFMAG);
	rest.end = other ?: rest.end;
	for (u32 tries = 0; cursor_left(&rest) && tries < MAX_TRIES;
	     cursor_take(&rest, sizeof(u64))) {
		struct cursor after = rest, table;
		u64 size;

		if (!is_table_start(rest))
			continue;
		tries++;
		table = table_take(&after);
		size = names_measure(table, after);
		if (!size && strings_skip(&after))
			size = names_measure(table, after);
		if (!size)
			continue;
		*symbols = (GElf_Shdr){ .sh_type = SHT_SYMTAB,
					.sh_offset = (u64)(table.at - file.at),
					.sh_size = cursor_left(&table) };
		*names = (GElf_Shdr){ .sh_type = SHT_STRTAB,
				      .sh_offset = (u64)(after.at - file.at),
				      .sh_size = size };
		return true;
	}
	return false;
}
