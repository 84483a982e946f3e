// SPDX-License-Identifier: GPL-2.0-only
#include "capture/types/elf_headers.h"

#include "base/file.h"

typedef void entry_parser(struct cursor *table, const GElf_Ehdr *header, GArray *entries);

bool elf_header_parse(struct cursor file, GElf_Ehdr *header)
{
	const u8 *ident = cursor_take(&file, EI_NIDENT);

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB ||
	    ident[EI_VERSION] != EV_CURRENT ||
	    (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64))
		return false;
	memcpy(header->e_ident, ident, EI_NIDENT);
	header->e_type = cursor_u16(&file);
	header->e_machine = cursor_u16(&file);
	header->e_version = cursor_u32(&file);
	header->e_entry = cursor_uint(&file, elf_word_size(header));
	header->e_phoff = cursor_uint(&file, elf_word_size(header));
	header->e_shoff = cursor_uint(&file, elf_word_size(header));
	header->e_flags = cursor_u32(&file);
	header->e_ehsize = cursor_u16(&file);
	header->e_phentsize = cursor_u16(&file);
	header->e_phnum = cursor_u16(&file);
	header->e_shentsize = cursor_u16(&file);
	header->e_shnum = cursor_u16(&file);
	header->e_shstrndx = cursor_u16(&file);
	/* A count that is kept in section 0 has no bound. */
	return !file.failed && header->e_phnum != PN_XNUM;
}

GElf_Shdr elf_section_parse(struct cursor *table, const GElf_Ehdr *header)
{
	size_t word_size = elf_word_size(header);
	GElf_Shdr section;

	section.sh_name = cursor_u32(table);
	section.sh_type = cursor_u32(table);
	section.sh_flags = cursor_uint(table, word_size);
	section.sh_addr = cursor_uint(table, word_size);
	section.sh_offset = cursor_uint(table, word_size);
	section.sh_size = cursor_uint(table, word_size);
	section.sh_link = cursor_u32(table);
	section.sh_info = cursor_u32(table);
	section.sh_addralign = cursor_uint(table, word_size);
	section.sh_entsize = cursor_uint(table, word_size);
	return section;
}

static void section_parse(struct cursor *table, const GElf_Ehdr *header, GArray *sections)
{
	GElf_Shdr section = elf_section_parse(table, header);

	g_array_append_val(sections, section);
}

static void segment_parse(struct cursor *table, const GElf_Ehdr *header, GArray *segments)
{
	size_t word_size = elf_word_size(header);
	GElf_Phdr segment = { .p_type = cursor_u32(table) };

	if (word_size == sizeof(u64))
		segment.p_flags = cursor_u32(table);
	segment.p_offset = cursor_uint(table, word_size);
	segment.p_vaddr = cursor_uint(table, word_size);
	segment.p_paddr = cursor_uint(table, word_size);
	segment.p_filesz = cursor_uint(table, word_size);
	segment.p_memsz = cursor_uint(table, word_size);
	if (word_size == sizeof(u32))
		segment.p_flags = cursor_u32(table);
	segment.p_align = cursor_uint(table, word_size);
	g_array_append_val(segments, segment);
}

void *elf_contents_read(struct elf_input input, u64 offset, u64 size, u64 most_size)
{
	g_autofree u8 *bytes = size <= most_size ? g_malloc0(size + 1) : NULL;
	const u8 *in_memory;

	if (!bytes || __builtin_add_overflow(offset, input.start, &offset))
		return NULL;
	if (input.fd >= 0)
		return file_read_at(input.fd, bytes, size, offset) ? g_steal_pointer(&bytes) : NULL;
	cursor_take(&input.bytes, offset);
	in_memory = cursor_take(&input.bytes, size);
	return in_memory && !input.bytes.failed ? memcpy(g_steal_pointer(&bytes), in_memory, size) :
						  NULL;
}

static void table_read(struct elf_input input, u64 offset, size_t size, const GElf_Ehdr *header,
		       entry_parser *parse, GArray *entries)
{
	g_autofree u8 *bytes = offset ? elf_contents_read(input, offset, size, size) : NULL;

	for (struct cursor table = cursor_over(bytes, bytes ? size : 0); cursor_left(&table);)
		parse(&table, header, entries);
}

bool elf_segments_init(struct elf_headers *headers, struct elf_input input)
{
	const GElf_Ehdr *header = &headers->header;
	g_autofree u8 *start = elf_contents_read(input, 0, sizeof(Elf64_Ehdr), UINT64_MAX);

	*headers = (struct elf_headers){ .sections = g_array_new(FALSE, FALSE, sizeof(GElf_Shdr)),
					 .segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr)) };
	if (!start || !elf_header_parse(cursor_over(start, sizeof(Elf64_Ehdr)), &headers->header))
		return false;
	table_read(input, header->e_phoff,
		   header->e_phnum *
			   (elf_is_wide(header) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)),
		   header, segment_parse, headers->segments);
	return true;
}

bool elf_headers_init(struct elf_headers *headers, struct elf_input input)
{
	const GElf_Ehdr *header = &headers->header;

	if (!elf_segments_init(headers, input))
		return false;
	table_read(input, header->e_shnum <= ELF_MAX_SECTIONS ? header->e_shoff : 0,
		   header->e_shnum *
			   (elf_is_wide(header) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)),
		   header, section_parse, headers->sections);
	return true;
}

void elf_headers_deinit(struct elf_headers *headers)
{
	g_clear_pointer(&headers->sections, g_array_unref);
	g_clear_pointer(&headers->segments, g_array_unref);
}

const GElf_Phdr *elf_segment_find(const struct elf_headers *headers, u32 type)
{
	array_for_each(const GElf_Phdr, segment, headers->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static u64 loaded_end_offset(const struct elf_headers *headers, u32 flags)
{
	u64 size = 0, end;

	array_for_each(const GElf_Phdr, segment, headers->segments) {
		if (segment->p_type != PT_LOAD || !segment->p_filesz ||
		    (segment->p_flags & flags) != flags)
			continue;
		if (__builtin_add_overflow(segment->p_offset, segment->p_filesz, &end))
			return UINT64_MAX;
		size = MAX(size, end);
	}
	return size;
}

u64 elf_loaded_size(const struct elf_headers *headers)
{
	return loaded_end_offset(headers, 0);
}

u64 elf_code_end_offset(const struct elf_headers *headers)
{
	return loaded_end_offset(headers, PF_X);
}

u64 elf_offset_of(const struct elf_headers *headers, u64 elf_addr, u64 *offset)
{
	array_for_each(const GElf_Phdr, segment, headers->segments) {
		if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_filesz) {
			*offset = segment->p_offset + (elf_addr - segment->p_vaddr);
			return segment->p_filesz - (elf_addr - segment->p_vaddr);
		}
	}
	return 0;
}
