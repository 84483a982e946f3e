// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "capture/types/elf_dynamic.h"
#include "resolve/elf/lost_symtab.h"
#include "resolve/elf/mapped_bytes.h"
#include "resolve/elf/rebuilt_sections.h"

#define REBUILT_MAX_SIZE GIB
#define MAX_REBUILT_SECTIONS 256
#define MAX_NAME_LENGTH 64
#define STUB_SIZE 16

struct rebuild {
	struct cursor file;
	struct elf_headers headers;
	GArray *sections; /* of GElf_Shdr */
	GString *names;
	struct elf_dynamic dynamic;
};

static struct cursor file_slice(const struct rebuild *rebuild, u64 offset, u64 size)
{
	struct cursor bytes = rebuild->file;

	cursor_take(&bytes, offset);
	return cursor_split(&bytes, MIN(size, cursor_left(&bytes)));
}

/* Up to the end of the segment. */
static struct cursor loaded_at(const struct rebuild *rebuild, u64 elf_addr)
{
	u64 offset = 0, size = elf_addr ? elf_offset_of(&rebuild->headers, elf_addr, &offset) : 0;

	return file_slice(rebuild, offset, size);
}

/* Returns its number, or 0 if there is no room. */
static u32 section_add(struct rebuild *rebuild, const char *name, GElf_Shdr section)
{
	if (rebuild->sections->len == MAX_REBUILT_SECTIONS)
		return 0;
	section.sh_name = (u32)rebuild->names->len;
	g_string_append_len(rebuild->names, name, (gssize)strlen(name) + 1);
	g_array_append_val(rebuild->sections, section);
	return rebuild->sections->len - 1;
}

/* Takes the place in the file from @section's address. */
static u32 loaded_add(struct rebuild *rebuild, const char *name, GElf_Shdr section)
{
	u64 size = elf_offset_of(&rebuild->headers, section.sh_addr, &section.sh_offset);

	section.sh_size = MIN(section.sh_size, size);
	section.sh_flags |= SHF_ALLOC;
	return section.sh_addr && section.sh_size ? section_add(rebuild, name, section) : 0;
}

static void code_add(struct rebuild *rebuild)
{
	array_for_each(const GElf_Phdr, segment, rebuild->headers.segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			section_add(rebuild, ".text",
				    (GElf_Shdr){ .sh_type = segment->p_filesz ? SHT_PROGBITS :
										SHT_NOBITS,
						 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
						 .sh_addr = segment->p_vaddr,
						 .sh_offset = segment->p_offset,
						 .sh_size = segment->p_filesz });
}

/* Not every linker ends the entries with an empty one, so this may be too much. */
static u64 frames_measure(struct cursor frames)
{
	const u8 *start = frames.at, *end = start;

	for (u32 size; (size = cursor_u32(&frames)) && cursor_take(&frames, size);)
		end = frames.at;
	return (u64)(end - start);
}

static void frames_add(struct rebuild *rebuild)
{
	const GElf_Phdr *index = elf_segment_find(&rebuild->headers, PT_GNU_EH_FRAME);
	struct cursor header = loaded_at(rebuild, index ? index->p_vaddr : 0);
	u8 encoding = (u8)(cursor_u32(&header) >> 8);
	s32 distance = (s32)cursor_u32(&header);
	u64 addr;

	if (!index || header.failed || encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return;
	addr = index->p_vaddr + sizeof(u32) + (u64)(s64)distance;
	loaded_add(rebuild, ".eh_frame_hdr",
		   (GElf_Shdr){ .sh_type = SHT_PROGBITS,
				.sh_addr = index->p_vaddr,
				.sh_size = index->p_filesz });
	loaded_add(rebuild, ".eh_frame",
		   (GElf_Shdr){ .sh_type = SHT_PROGBITS,
				.sh_addr = addr,
				.sh_size = frames_measure(loaded_at(rebuild, addr)) });
}

static size_t word_size(const struct rebuild *rebuild)
{
	return elf_word_size(&rebuild->headers.header);
}

/* The last symbol ends the chain of the highest bucket. */
static u64 gnu_hash_count(const struct rebuild *rebuild)
{
	struct cursor table = loaded_at(rebuild, rebuild->dynamic.gnu_hash_addr);
	u32 bucket_count = cursor_u32(&table), first = cursor_u32(&table);
	u64 filter_size = (u64)cursor_u32(&table) * word_size(rebuild), last = 0;

	cursor_take(&table, sizeof(u32) + filter_size);
	for (u32 i = 0; i < bucket_count && !table.failed; i++) {
		u32 start = cursor_u32(&table);

		last = MAX(last, start);
	}
	if (last < first || table.failed)
		return first;
	cursor_take(&table, (last - first) * sizeof(u32));
	while (!(cursor_u32(&table) & 1) && !table.failed)
		last++;
	return last + 1;
}

static size_t relocation_size(const struct rebuild *rebuild)
{
	return (rebuild->dynamic.tags[DT_PLTREL] == DT_REL ? 2 : 3) * word_size(rebuild);
}

static struct cursor stub_relocations(const struct rebuild *rebuild)
{
	struct cursor all = loaded_at(rebuild, rebuild->dynamic.tags[DT_JMPREL]);

	return cursor_split(&all, rebuild->dynamic.tags[DT_PLTRELSZ]);
}

/* No tag states it, and GNU's hash table has no entries for imports. */
static u64 symbols_count(const struct rebuild *rebuild)
{
	struct cursor hash = loaded_at(rebuild, rebuild->dynamic.tags[DT_HASH]);
	struct cursor relocations = stub_relocations(rebuild);
	u64 count = cursor_u64(&hash) >> 32 ?: gnu_hash_count(rebuild);

	while (cursor_left(&relocations)) {
		struct cursor one = cursor_split(&relocations, relocation_size(rebuild));
		u64 info;

		cursor_take(&one, word_size(rebuild));
		info = cursor_uint(&one, word_size(rebuild));
		count = MAX(count, 1 + (elf_is_wide(&rebuild->headers.header) ? ELF64_R_SYM(info) :
										ELF32_R_SYM(info)));
	}
	return count;
}

/* With IBT, or for a function whose address is taken, more stubs follow the lazy ones. */
static u64 x86_more_stubs_measure(struct cursor code)
{
	static const struct {
		const char *start;
		size_t size;
	} shapes[] = { { "\xff\x25", 8 },
		       { "\xf3\x0f\x1e\xfa\xff\x25", STUB_SIZE },
		       { "\xf3\x0f\x1e\xfa\xf2\xff\x25", STUB_SIZE } };
	u64 size = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(shapes) && cursor_left(&code) >= size + STUB_SIZE;) {
		if (memcmp(code.at + size, shapes[i].start, strlen(shapes[i].start)) != 0) {
			i++;
			continue;
		}
		size += shapes[i].size;
		i = 0;
	}
	return size;
}

/* Until it is bound, a slot leads into the stubs: on arm64 to their start, on x86 to its own. */
static void stubs_add(struct rebuild *rebuild)
{
	struct cursor relocations = stub_relocations(rebuild);
	u64 count = cursor_left(&relocations) / relocation_size(rebuild), addr = UINT64_MAX;
	bool is_arm64 = rebuild->headers.header.e_machine == EM_AARCH64;
	u64 size = (count + (is_arm64 ? 2 : 1)) * STUB_SIZE;

	for (u64 i = 0; i < count; i++) {
		struct cursor one = cursor_split(&relocations, relocation_size(rebuild));
		struct cursor slot = loaded_at(rebuild, cursor_uint(&one, word_size(rebuild)));
		u64 target = cursor_uint(&slot, word_size(rebuild));

		addr = target ? MIN(addr, target) : addr;
	}
	if (addr == UINT64_MAX)
		return;
	if (!is_arm64) {
		addr -= addr % STUB_SIZE + STUB_SIZE;
		size += x86_more_stubs_measure(loaded_at(rebuild, addr + size));
	}
	loaded_add(rebuild, ".plt",
		   (GElf_Shdr){ .sh_type = SHT_PROGBITS,
				.sh_flags = SHF_EXECINSTR,
				.sh_addr = addr,
				.sh_size = size });
	loaded_add(rebuild, ".got.plt",
		   (GElf_Shdr){ .sh_type = SHT_PROGBITS,
				.sh_addr = rebuild->dynamic.tags[DT_PLTGOT],
				.sh_size = (count + 3) * word_size(rebuild) });
}

static void dynamic_add(struct rebuild *rebuild)
{
	const GElf_Phdr *segment = elf_segment_find(&rebuild->headers, PT_DYNAMIC);
	size_t symbol_size =
		elf_is_wide(&rebuild->headers.header) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	const u64 *tags = rebuild->dynamic.tags;
	u32 names, symbols;
	bool is_rel;
	u64 count;

	if (!segment)
		return;
	rebuild->dynamic =
		elf_dynamic_read((struct elf_input){ -1, rebuild->file }, &rebuild->headers);
	count = symbols_count(rebuild);
	is_rel = tags[DT_PLTREL] == DT_REL;
	names = loaded_add(rebuild, ".dynstr",
			   (GElf_Shdr){ .sh_type = SHT_STRTAB,
					.sh_addr = tags[DT_STRTAB],
					.sh_size = tags[DT_STRSZ] });
	symbols = loaded_add(rebuild, ".dynsym",
			     (GElf_Shdr){ .sh_type = SHT_DYNSYM,
					  .sh_addr = tags[DT_SYMTAB],
					  .sh_size = count * symbol_size,
					  .sh_link = names });
	loaded_add(rebuild, ".gnu.version",
		   (GElf_Shdr){ .sh_type = SHT_GNU_versym,
				.sh_addr = rebuild->dynamic.versions_addr,
				.sh_size = count * sizeof(GElf_Versym),
				.sh_link = symbols });
	loaded_add(rebuild, ".dynamic",
		   (GElf_Shdr){ .sh_type = SHT_DYNAMIC,
				.sh_addr = segment->p_vaddr,
				.sh_size = segment->p_filesz,
				.sh_link = names });
	loaded_add(rebuild, ".rela.dyn",
		   (GElf_Shdr){ .sh_type = SHT_RELA,
				.sh_addr = tags[DT_RELA],
				.sh_size = tags[DT_RELASZ],
				.sh_link = symbols });
	loaded_add(rebuild, is_rel ? ".rel.plt" : ".rela.plt",
		   (GElf_Shdr){ .sh_type = is_rel ? SHT_REL : SHT_RELA,
				.sh_addr = tags[DT_JMPREL],
				.sh_size = tags[DT_PLTRELSZ],
				.sh_link = symbols });
	stubs_add(rebuild);
}

/* Of the old table; zeros past the end of the file. */
static GElf_Shdr old_section(const struct rebuild *rebuild, u64 index)
{
	const GElf_Ehdr *header = &rebuild->headers.header;
	u64 size = elf_is_wide(header) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	struct cursor table = file_slice(rebuild, header->e_shoff, UINT64_MAX);
	GElf_Shdr section;

	cursor_take(&table, index * size);
	section = elf_section_parse(&table, header);
	return header->e_shoff && !table.failed ? section : (GElf_Shdr){};
}

static bool has_section(const struct rebuild *rebuild, const char *name)
{
	array_for_each(const GElf_Shdr, section, rebuild->sections)
		if (g_str_equal(rebuild->names->str + section->sh_name, name))
			return true;
	return false;
}

static void symtab_add(struct rebuild *rebuild, GElf_Shdr symbols, GElf_Shdr names)
{
	if (symbols.sh_type != SHT_SYMTAB || names.sh_type != SHT_STRTAB ||
	    has_section(rebuild, ".symtab"))
		return;
	symbols.sh_link = section_add(rebuild, ".strtab", names);
	section_add(rebuild, ".symtab", symbols);
}

/* From a table that is too long, keeps the first of each name that describes code. */
static void old_sections_add(struct rebuild *rebuild)
{
	static const char *const prefixes[] = { ".debug_", ".zdebug_", ".gnu_debug", ".go" };
	const GElf_Ehdr *header = &rebuild->headers.header;
	GElf_Shdr counts = old_section(rebuild, 0), section;
	GElf_Shdr names = old_section(
		rebuild, header->e_shstrndx == SHN_XINDEX ? counts.sh_link : header->e_shstrndx);

	for (u64 i = 1;
	     i < (header->e_shnum ?: counts.sh_size) && (section = old_section(rebuild, i)).sh_type;
	     i++) {
		struct cursor text =
			file_slice(rebuild, names.sh_offset + section.sh_name, MAX_NAME_LENGTH);
		const char *name = names.sh_type == SHT_STRTAB ? cursor_string(&text) : "";

		if (section.sh_type == SHT_SYMTAB)
			symtab_add(rebuild, section, old_section(rebuild, section.sh_link));
		for (size_t kind = 0; kind < G_N_ELEMENTS(prefixes); kind++)
			if (g_str_has_prefix(name, prefixes[kind]) && !has_section(rebuild, name))
				section_add(rebuild, name, section);
	}
}

static void lost_symtab_add(struct rebuild *rebuild)
{
	GElf_Shdr symbols, names;

	if (elf_is_wide(&rebuild->headers.header) && !has_section(rebuild, ".symtab") &&
	    lost_symtab_find(rebuild->file, elf_loaded_size(&rebuild->headers), &symbols, &names))
		symtab_add(rebuild, symbols, names);
}

#define TABLE_PUT(Ehdr, Shdr, image, offset, sections)                                            \
	do {                                                                                      \
		Ehdr *header = (void *)(image);                                                   \
		Shdr *entry = (void *)((image) + (offset));                                       \
                                                                                                  \
		header->e_shoff = (offset);                                                       \
		header->e_shentsize = sizeof(*entry);                                             \
		header->e_shnum = (sections)->len;                                                \
		header->e_shstrndx = 1;                                                           \
		array_for_each(const GElf_Shdr, each, sections)                                   \
			*entry++ = (Shdr){ each->sh_name,   each->sh_type,                        \
					   each->sh_flags,  each->sh_addr,                        \
					   each->sh_offset, each->sh_size,                        \
					   each->sh_link,   .sh_addralign = each->sh_addralign }; \
	} while (0)

/* The file, the sections' names and the table. */
static GBytes *image_make(struct rebuild *rebuild)
{
	size_t size = cursor_left(&rebuild->file), names_size = rebuild->names->len;
	size_t offset = (size + names_size + sizeof(u64)) & ~(sizeof(u64) - 1);
	GBytes *image = zeros_map(offset + rebuild->sections->len * sizeof(GElf_Shdr));
	GElf_Shdr *names = &g_array_index(rebuild->sections, GElf_Shdr, 1);
	u8 *bytes;

	if (!image)
		return NULL;
	names->sh_offset = size;
	names->sh_size = names_size;
	bytes = (u8 *)g_bytes_get_data(image, NULL);
	memcpy(mempcpy(bytes, rebuild->file.at, size), rebuild->names->str, names_size);
	if (elf_is_wide(&rebuild->headers.header))
		TABLE_PUT(Elf64_Ehdr, Elf64_Shdr, bytes, offset, rebuild->sections);
	else
		TABLE_PUT(Elf32_Ehdr, Elf32_Shdr, bytes, offset, rebuild->sections);
	return image;
}

static void rebuild_deinit(struct rebuild *rebuild)
{
	elf_headers_deinit(&rebuild->headers);
	g_array_unref(rebuild->sections);
	g_string_free(rebuild->names, TRUE);
}

GBytes *sections_rebuild(GBytes *original)
{
	size_t size = g_bytes_get_size(original);
	__attribute__((cleanup(rebuild_deinit))) struct rebuild rebuild = {
		cursor_over(g_bytes_get_data(original, NULL), size),
		.sections = g_array_new(FALSE, FALSE, sizeof(GElf_Shdr)),
		.names = g_string_new(NULL),
	};

	if (!elf_headers_init(&rebuild.headers, (struct elf_input){ -1, rebuild.file }) ||
	    rebuild.headers.segments->len > ELF_MAX_SEGMENTS || size > REBUILT_MAX_SIZE ||
	    elf_loaded_size(&rebuild.headers) - 1 >= size)
		return NULL;
	section_add(&rebuild, "", (GElf_Shdr){});
	section_add(&rebuild, ".shstrtab", (GElf_Shdr){ .sh_type = SHT_STRTAB });
	code_add(&rebuild);
	frames_add(&rebuild);
	dynamic_add(&rebuild);
	old_sections_add(&rebuild);
	lost_symtab_add(&rebuild);
	return image_make(&rebuild);
}
