// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "resolve/elf/elf_file.h"
#include "resolve/elf/rebuilt_sections.h"

struct cursor elf_file_bytes(const struct elf_file *file)
{
	return cursor_over(g_bytes_get_data(file->bytes, NULL), g_bytes_get_size(file->bytes));
}

struct cursor elf_file_original(const struct elf_file *file)
{
	GBytes *bytes = file->original ?: file->bytes;

	return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* The section headers come last, so a file that was cut short lacks them. */
static bool elf_file_is_whole(const struct elf_file *file)
{
	const GElf_Ehdr *header = &file->header;
	size_t size = g_bytes_get_size(file->bytes);

	/* A count that is kept in section 0 has no bound. */
	return header->e_shoff <= size && (header->e_shnum || !header->e_shoff) &&
	       (u64)header->e_shnum * header->e_shentsize <= size - header->e_shoff;
}

/* Headers that name the same bytes again and again would multiply the work. */
static bool elf_file_is_within_limits(const struct elf_file *file)
{
	u64 size = 0;

	if (file->header.e_shnum > ELF_MAX_SECTIONS || file->header.e_phnum > ELF_MAX_SEGMENTS)
		return false;
	sections_for_each(section, file) {
		struct cursor bytes = elf_file_section_bytes(file, &section.header);

		size += cursor_left(&bytes);
	}
	return size / 2 <= file->filled_size;
}

/* A program runs all the same if its section table is missing, zeroed or made up. */
static bool sections_show_code(const struct elf_file *file)
{
	GElf_Phdr segment;

	sections_for_each(section, file)
		if (section.name[0] && section.header.sh_flags & SHF_EXECINSTR)
			return true;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			return false;
	return true;
}

static struct elf_file *whole_open(GBytes *bytes, const char *origin)
{
	return bytes ? elf_file_new_sparse(bytes, g_bytes_get_size(bytes), origin) : NULL;
}

struct elf_file *elf_file_new(GBytes *bytes, const char *origin)
{
	g_autoptr(GBytes) original = bytes ? g_bytes_ref(bytes) : NULL;
	struct elf_file *file = whole_open(bytes, origin);

	if (!original || (file && sections_show_code(file)))
		return file;
	elf_file_free(file);
	file = whole_open(sections_rebuild(original), origin);
	if (file)
		file->original = g_steal_pointer(&original);
	return file;
}

struct elf_file *elf_file_new_sparse(GBytes *bytes, u64 filled_size, const char *origin)
{
	g_autoptr(ElfFile) file = g_new0(struct elf_file, 1);

	file->filled_size = filled_size;
	file->bytes = bytes;
	file->origin = g_strdup(origin);
	if (!elf_header_parse(elf_file_bytes(file), &file->header) || !elf_file_is_whole(file))
		return NULL;
	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	if (!gelf_getehdr(file->elf, &file->header) || !elf_file_is_within_limits(file))
		return NULL;
	return g_steal_pointer(&file);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	g_bytes_unref(file->bytes);
	g_bytes_unref(file->original);
	ranges_deinit(&file->pieces);
	g_free(file->origin);
	g_free(file);
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
	size_t names;

	section->handle = elf_nextscn(file->elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header) ||
	    elf_getshdrstrndx(file->elf, &names))
		return false;
	section->name = elf_strptr(file->elf, names, section->header.sh_name) ?: "";
	return true;
}

bool elf_file_find_section(const struct elf_file *file, const char *name,
			   struct elf_section *section)
{
	*section = (struct elf_section){};
	while (elf_file_next_section(file, section)) {
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return true;
	}
	return false;
}

static struct cursor elf_file_slice(const struct elf_file *file, u64 offset, u64 size)
{
	struct cursor whole = elf_file_bytes(file);

	cursor_take(&whole, offset);
	return cursor_split(&whole, size);
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS)
		return (struct cursor){};
	return elf_file_slice(file, header->sh_offset, header->sh_size);
}

struct cursor elf_file_section(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	if (!elf_file_find_section(file, name, &section))
		return (struct cursor){};
	return elf_file_section_bytes(file, &section.header);
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	return elf_file_find_section(file, name, &section);
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return !elf_file_is_outline(file) && (elf_file_has_section(file, ".debug_info") ||
					      elf_file_has_section(file, ".zdebug_info"));
}

struct file_id elf_file_build_id(const struct elf_file *file)
{
	return file_id_of_build(elf_file_original(file));
}

inline u64 elf_addr_to_offset(Elf *elf, u64 elf_addr, u64 *file_offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		u64 offset = elf_addr - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
			*file_offset = segment.p_offset + offset;
			return segment.p_filesz - offset;
		}
	}
	return 0;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, u64 elf_addr)
{
	u64 offset = 0, size = elf_addr_to_offset(file->elf, elf_addr, &offset);

	return elf_file_slice(file, offset, size);
}
