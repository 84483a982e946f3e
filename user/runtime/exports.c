// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "runtime/exports.h"

#define MAX_DYNAMIC_SIZE (16 * KIB)
#define MAX_CHAIN_LENGTH 256

struct export_search {
	struct elf_input file;
	const struct elf_headers *headers;
	const char *name;
	u64 symbols_addr;
	u64 strings_addr;
	u64 gnu_hash_addr;
	u64 hash_addr;
};

bool elf_loaded_read(struct elf_input file, const struct elf_headers *headers, u64 elf_addr,
		     void *to, size_t size)
{
	array_for_each(const GElf_Phdr, segment, headers->segments) {
		u64 offset = elf_addr - segment->p_vaddr;
		g_autofree void *bytes = NULL;

		if (segment->p_type != PT_LOAD || offset >= segment->p_filesz ||
		    size > segment->p_filesz - offset)
			continue;
		bytes = elf_contents_read(file, segment->p_offset + offset, size, size);
		return bytes && memcpy(to, bytes, size);
	}
	return false;
}

static bool loaded_read(const struct export_search *search, u64 elf_addr, void *to, size_t size)
{
	return elf_loaded_read(search->file, search->headers, elf_addr, to, size);
}

static u32 word_read(const struct export_search *search, u64 table_addr, u64 index)
{
	u32 word;

	return loaded_read(search, table_addr + index * sizeof(word), &word, sizeof(word)) ? word :
											     0;
}

static void tables_find(struct export_search *search, const GElf_Phdr *dynamic)
{
	u64 size = MIN(dynamic->p_filesz, MAX_DYNAMIC_SIZE);
	g_autofree Elf64_Dyn *tags = elf_contents_read(search->file, dynamic->p_offset, size, size);

	for (u64 i = 0; tags && i < size / sizeof(*tags) && tags[i].d_tag != DT_NULL; i++) {
		if (tags[i].d_tag == DT_SYMTAB)
			search->symbols_addr = tags[i].d_un.d_ptr;
		else if (tags[i].d_tag == DT_STRTAB)
			search->strings_addr = tags[i].d_un.d_ptr;
		else if (tags[i].d_tag == DT_GNU_HASH)
			search->gnu_hash_addr = tags[i].d_un.d_ptr;
		else if (tags[i].d_tag == DT_HASH)
			search->hash_addr = tags[i].d_un.d_ptr;
	}
}

static bool symbol_matches(const struct export_search *search, u64 index, Elf64_Sym *symbol)
{
	size_t size = strlen(search->name) + 1;
	g_autofree char *name = g_malloc(size);

	return loaded_read(search, search->symbols_addr + index * sizeof(*symbol), symbol,
			   sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       loaded_read(search, search->strings_addr + symbol->st_name, name, size) &&
	       !memcmp(name, search->name, size);
}

static bool gnu_hash_search(const struct export_search *search, Elf64_Sym *symbol)
{
	struct {
		u32 bucket_count, first_symbol, filter_count, filter_shift;
	} table;
	u32 hash = (u32)elf_gnu_hash(search->name), index;
	u64 buckets_addr;

	if (!loaded_read(search, search->gnu_hash_addr, &table, sizeof(table)) ||
	    !table.bucket_count)
		return false;
	buckets_addr = search->gnu_hash_addr + sizeof(table) + table.filter_count * sizeof(u64);
	index = word_read(search, buckets_addr, hash % table.bucket_count);
	for (u32 i = 0; index && index >= table.first_symbol && i < MAX_CHAIN_LENGTH;
	     i++, index++) {
		u32 other = word_read(search, buckets_addr,
				      (u64)table.bucket_count + index - table.first_symbol);

		if ((other | 1) == (hash | 1) && symbol_matches(search, index, symbol))
			return true;
		if (other & 1)
			break;
	}
	return false;
}

static bool hash_search(const struct export_search *search, Elf64_Sym *symbol)
{
	u64 bucket_count = word_read(search, search->hash_addr, 0);
	u32 index = bucket_count ? word_read(search, search->hash_addr,
					     2 + elf_hash(search->name) % bucket_count) :
				   0;

	for (u32 i = 0; index && i < MAX_CHAIN_LENGTH; i++) {
		if (symbol_matches(search, index, symbol))
			return true;
		index = word_read(search, search->hash_addr, 2 + bucket_count + index);
	}
	return false;
}

bool elf_export_find(struct elf_input file, const struct elf_headers *headers, const char *name,
		     Elf64_Sym *symbol)
{
	struct export_search search = { file, headers, name };

	if (headers->header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	array_for_each(const GElf_Phdr, segment, headers->segments) {
		if (segment->p_type == PT_DYNAMIC) {
			tables_find(&search, segment);
			break;
		}
	}
	if (search.gnu_hash_addr)
		return gnu_hash_search(&search, symbol);
	return search.hash_addr && hash_search(&search, symbol);
}
