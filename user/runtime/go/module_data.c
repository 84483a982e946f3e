// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/go/module_data.h"

#include "base/word.h"
#include "runtime/exports.h"

#define MAX_SECTION_NAMES_SIZE MIB
#define MAX_NOTES_SIZE (4 * KIB)
#define MAX_DYNAMIC_SIZE (16 * KIB)
#define MAX_EXAMINED_SEGMENTS 32
#define MAX_SEARCHED_SIZE (256 * MIB)
#define MAX_CANDIDATES 256
#define STEP_SIZE (96 * KIB) /* a whole number of relocations */
#define BUILD_INFO_MAGIC "\xff Go buildinf:"

/* The words of runtime.moduledata. A slice is an address, a length and a capacity. */
enum {
	WORD_HEADER,
	WORD_SLICES, /* one for each part, and one for the index alone */
	WORD_INDEX_LENGTH = WORD_SLICES + 3 * GO_PART_COUNT + 1,
	WORD_TEXT = 22,
	WORD_TEXT_END,
	WORD_FUNCTION_DATA_1_18 = 38,
	WORD_FUNCTION_DATA_1_20 = 40,
	WORD_COUNT,
};

#define RECORD_SIZE (WORD_COUNT * sizeof(u64))

struct table_header {
	u32 magic;
	u16 zero;
	u8 instruction_size;
	u8 pointer_size;
	u64 function_count;
	u64 file_count;
	u64 text_addr; /* 0 from Go 1.26 on */
	u64 part_offsets[GO_PART_COUNT];
};

struct search {
	struct elf_input file;
	const struct elf_headers *headers;
	GArray *evidence;
	u64 bytes_left;
	u32 candidates_left;
};

static const GElf_Shdr *section_find(struct elf_input file, const struct elf_headers *headers,
				     const char *const *wanted)
{
	const GElf_Shdr *table;
	g_autofree char *names = NULL;

	if (headers->header.e_shstrndx >= headers->sections->len)
		return NULL;
	table = &g_array_index(headers->sections, GElf_Shdr, headers->header.e_shstrndx);
	names = elf_contents_read(file, table->sh_offset, table->sh_size, MAX_SECTION_NAMES_SIZE);
	for (; names && *wanted; wanted++)
		array_for_each(const GElf_Shdr, section, headers->sections)
			if (g_str_equal(names + MIN(section->sh_name, table->sh_size), *wanted))
				return section;
	return NULL;
}

static bool has_go_note(struct elf_input file, const GElf_Phdr *segment)
{
	u64 size = MIN(segment->p_filesz, MAX_NOTES_SIZE);
	g_autofree u8 *bytes = elf_contents_read(file, segment->p_offset, size, size);
	struct cursor notes = cursor_over(bytes, bytes ? size : 0);

	while (cursor_left(&notes)) {
		u64 name_size = cursor_u32(&notes), content_size = cursor_u32(&notes);

		cursor_u32(&notes);
		if (name_size == sizeof(u32) && cursor_left(&notes) >= name_size &&
		    !memcmp(notes.at, "Go\0", name_size))
			return true;
		cursor_take(&notes, (name_size + 3) / 4 * 4 + (content_size + 3) / 4 * 4);
	}
	return false;
}

static bool is_writable(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_W;
}

static bool starts_with_build_info(struct elf_input file, const GElf_Phdr *segment)
{
	size_t size = strlen(BUILD_INFO_MAGIC);
	g_autofree char *start = elf_contents_read(file, segment->p_offset, size, size);

	return start && g_str_equal(start, BUILD_INFO_MAGIC);
}

bool go_binary_is_marked(struct elf_input file, const struct elf_headers *headers)
{
	static const char *const names[] = { ".gopclntab", ".go.buildinfo", ".noptrdata", NULL };
	const GElf_Ehdr *header = &headers->header;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64) ||
	    headers->segments->len > MAX_EXAMINED_SEGMENTS)
		return false;
	if (headers->sections->len)
		return section_find(file, headers, names);
	array_for_each(const GElf_Phdr, segment, headers->segments)
		if ((segment->p_type == PT_NOTE && has_go_note(file, segment)) ||
		    (is_writable(segment) && starts_with_build_info(file, segment)))
			return true;
	return false;
}

/* From @addr to the end of its segment. */
static struct outline_piece piece_at(const struct search *search, u64 addr)
{
	array_for_each(const GElf_Phdr, segment, search->headers->segments) {
		u64 offset = addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
			return (struct outline_piece){ segment->p_offset + offset,
						       segment->p_filesz - offset };
	}
	return (struct outline_piece){};
}

static void evidence_add(const struct search *search, u64 offset, u64 size)
{
	if (search->evidence)
		g_array_append_val(search->evidence, ((struct outline_piece){ offset, size }));
}

static void *step_read(struct search *search, u64 offset, u64 size)
{
	if (size > search->bytes_left)
		return NULL;
	search->bytes_left -= size;
	return elf_contents_read(search->file, offset, size, size);
}

static struct outline_piece relocations_find(struct search *search, const GElf_Phdr *dynamic)
{
	u64 tags_size = MIN(dynamic->p_filesz, MAX_DYNAMIC_SIZE), size = 0;
	g_autofree Elf64_Dyn *tags = step_read(search, dynamic->p_offset, tags_size);
	struct outline_piece piece = {};

	for (u64 i = 0; tags && i < tags_size / sizeof(*tags) && tags[i].d_tag != DT_NULL; i++) {
		if (tags[i].d_tag == DT_RELA)
			piece = piece_at(search, tags[i].d_un.d_ptr);
		else if (tags[i].d_tag == DT_RELASZ)
			size = tags[i].d_un.d_val;
	}
	if (tags)
		evidence_add(search, dynamic->p_offset, tags_size);
	piece.size = MIN(piece.size, size);
	return piece;
}

/* Some linkers leave the pointers of a position-independent binary to its relocations alone. */
static void words_relocate(struct search *search, u64 addr, u64 *words)
{
	struct outline_piece all = {};

	array_for_each(const GElf_Phdr, segment, search->headers->segments)
		if (segment->p_type == PT_DYNAMIC)
			all = relocations_find(search, segment);
	for (u64 done = 0; done < all.size; done += STEP_SIZE) {
		u64 size = MIN(all.size - done, STEP_SIZE);
		g_autofree Elf64_Rela *some = step_read(search, all.offset + done, size);

		if (!some)
			return;
		for (u64 i = 0; i < size / sizeof(*some); i++) {
			u64 index = (some[i].r_offset - addr) / sizeof(u64);

			if (index >= WORD_COUNT || words[index] || !some[i].r_addend ||
			    ELF64_R_SYM(some[i].r_info))
				continue;
			words[index] = (u64)some[i].r_addend;
			evidence_add(search, all.offset + done + i * sizeof(*some), sizeof(*some));
		}
	}
}

static bool parts_place(struct go_module *module, const struct table_header *header,
			struct outline_piece table, const u64 *words)
{
	for (size_t part = 0; part < GO_PART_COUNT; part++) {
		u64 start = header->part_offsets[part];
		u64 end = part + 1 < GO_PART_COUNT ? header->part_offsets[part + 1] :
						     start + words[WORD_SLICES + 3 * part + 1];

		if (start > end || end > table.size)
			return false;
		module->parts[part] = (struct outline_piece){ table.offset + start, end - start };
	}
	return true;
}

/* Nothing states its size, but it stays within its section. */
static struct outline_piece function_data_place(const struct search *search, u64 addr)
{
	struct outline_piece piece = piece_at(search, addr);

	array_for_each(const GElf_Shdr, section, search->headers->sections)
		if (section->sh_flags & SHF_ALLOC && !(section->sh_flags & SHF_TLS) &&
		    addr - section->sh_addr < section->sh_size)
			piece.size = MIN(piece.size, section->sh_size - (addr - section->sh_addr));
	return piece;
}

static bool module_read(struct search *search, u64 addr, const u8 *record, struct go_module *module)
{
	struct table_header header;
	struct outline_piece table;
	u64 words[WORD_COUNT];

	memcpy(words, record, sizeof(words));
	if (!words[WORD_HEADER])
		words_relocate(search, addr, words);
	if (!elf_loaded_read(search->file, search->headers, words[WORD_HEADER], &header,
			     sizeof(header)) ||
	    (header.magic != GO_MAGIC_1_18 && header.magic != GO_MAGIC_1_20) ||
	    header.pointer_size != sizeof(u64) || header.function_count >= UINT32_MAX ||
	    header.function_count + 1 != words[WORD_INDEX_LENGTH])
		return false;
	*module = (struct go_module){
		.magic = header.magic,
		.function_count = (u32)header.function_count,
		.text_addr = words[WORD_TEXT],
		.function_data = function_data_place(
			search, words[header.magic == GO_MAGIC_1_18 ? WORD_FUNCTION_DATA_1_18 :
								      WORD_FUNCTION_DATA_1_20]),
		.text = piece_at(search, words[WORD_TEXT]),
	};
	module->text.size = MIN(module->text.size, words[WORD_TEXT_END] - words[WORD_TEXT]);
	table = piece_at(search, words[WORD_HEADER]);
	evidence_add(search, table.offset, sizeof(header));
	evidence_add(search, piece_at(search, addr).offset, RECORD_SIZE);
	return module->text.size && parts_place(module, &header, table, words);
}

/* The record has no mark, but it starts with six full slices, and those need no relocation. */
static bool may_be_record(const u8 *bytes)
{
	for (size_t slice = WORD_SLICES; slice < WORD_INDEX_LENGTH; slice += 3)
		if (word_at(bytes, slice + 1) - 1 >= UINT32_MAX ||
		    word_at(bytes, slice + 1) != word_at(bytes, slice + 2))
			return false;
	/* The last part holds the index, which takes two 32-bit numbers for each function. */
	return word_at(bytes, WORD_INDEX_LENGTH - 3) >
	       2 * sizeof(u32) * word_at(bytes, WORD_INDEX_LENGTH);
}

static bool range_search(struct search *search, u64 addr, u64 size, struct go_module *module)
{
	struct outline_piece piece = piece_at(search, addr);

	size = MIN(size, piece.size);
	for (u64 done = (0 - addr) % sizeof(u64); done + RECORD_SIZE <= size; done += STEP_SIZE) {
		u64 step_size = MIN(size - done, STEP_SIZE + RECORD_SIZE - sizeof(u64));
		g_autofree u8 *bytes = step_read(search, piece.offset + done, step_size);

		if (!bytes)
			return false;
		for (u64 at = 0; at + RECORD_SIZE <= step_size; at += sizeof(u64)) {
			if (!may_be_record(bytes + at))
				continue;
			if (!search->candidates_left)
				return false;
			search->candidates_left--;
			if (module_read(search, addr + done + at, bytes + at, module))
				return true;
		}
	}
	return false;
}

bool go_module_find(struct go_module *module, struct elf_input file,
		    const struct elf_headers *headers, GArray *evidence)
{
	static const char *const names[] = { ".go.module", ".noptrdata", NULL };
	struct search search = { file, headers, evidence, MAX_SEARCHED_SIZE, MAX_CANDIDATES };
	const GElf_Shdr *section;

	if (!go_binary_is_marked(file, headers))
		return false;
	section = section_find(file, headers, names);
	if (section)
		return range_search(&search, section->sh_addr, section->sh_size, module);
	for (u32 i = headers->segments->len; i--;) {
		const GElf_Phdr *segment = &g_array_index(headers->segments, GElf_Phdr, i);

		if (is_writable(segment) &&
		    range_search(&search, segment->p_vaddr, segment->p_filesz, module))
			return true;
	}
	return false;
}
