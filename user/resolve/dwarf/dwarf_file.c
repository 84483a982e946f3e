// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/threads/parallel.h"
#include "resolve/dwarf/dwarf_file.h"
#include "resolve/dwarf/old_elfutils.h"

#define COMPRESSION_UNKNOWN UINT32_MAX
#define SECTION_MAX_SIZE (64 * GIB)
#define PARALLEL_LEAST_SIZE (256 * KIB)

static bool section_find(const struct elf_file *file, const char *name, struct elf_section *section)
{
	g_autofree char *old_name = g_strconcat(".z", name + 1, NULL);

	return elf_file_find_section(file, name, section) ||
	       elf_file_find_section(file, old_name, section);
}

bool dwarf_section_exists(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	return section_find(file, name, &section);
}

static struct dwarf_section section_read(const struct elf_file *file,
					 const struct elf_section *section, const char *name)
{
	struct dwarf_section stored = { name, elf_file_section_bytes(file, &section->header) };
	GElf_Chdr header;

	stored.size = cursor_left(&stored.bytes);
	if (section->header.sh_flags & SHF_COMPRESSED) {
		if (!gelf_getchdr(section->handle, &header))
			header = (GElf_Chdr){ .ch_type = COMPRESSION_UNKNOWN };
		cursor_take(&stored.bytes, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
		stored.compression = header.ch_type ?: COMPRESSION_UNKNOWN;
		stored.size = header.ch_size;
	} else if (g_str_has_prefix(section->name, ".z")) {
		cursor_take(&stored.bytes, strlen("ZLIB"));
		stored.compression = ELFCOMPRESS_ZLIB;
		stored.size = __builtin_bswap64(cursor_u64(&stored.bytes));
	}
	return stored;
}

/* An ELF file in the making: its header, the section headers, their names, their contents. */
struct image {
	u8 *bytes;
	bool is_64;
	size_t section_count;
	size_t name_offset; /* of the next name */
	size_t data_offset; /* of the next contents */
};

#define IMAGE_HEADERS_OFFSET sizeof(Elf64_Ehdr)
#define IMAGE_ALIGN(size) (((size) + 7) & ~(size_t)7)

static size_t image_names_offset(const struct image *image)
{
	return IMAGE_HEADERS_OFFSET + image->section_count * sizeof(Elf64_Shdr);
}

#define IMAGE_HEADER(bits, image, like)                               \
	((Elf##bits##_Ehdr){ .e_type = ET_DYN,                        \
			     .e_machine = (like)->e_machine,          \
			     .e_version = EV_CURRENT,                 \
			     .e_ehsize = sizeof(Elf##bits##_Ehdr),    \
			     .e_shoff = IMAGE_HEADERS_OFFSET,         \
			     .e_shentsize = sizeof(Elf##bits##_Shdr), \
			     .e_shnum = (u16)(image)->section_count,  \
			     .e_shstrndx = 1 })

static void image_put_header(struct image *image, const GElf_Ehdr *like)
{
	if (image->is_64)
		*(Elf64_Ehdr *)(void *)image->bytes = IMAGE_HEADER(64, image, like);
	else
		*(Elf32_Ehdr *)(void *)image->bytes = IMAGE_HEADER(32, image, like);
	memcpy(image->bytes, like->e_ident, EI_NIDENT);
}

static void image_put_section(struct image *image, size_t index, const char *name, u32 type,
			      u64 offset, u64 size)
{
	void *headers = image->bytes + IMAGE_HEADERS_OFFSET;
	u32 name_index = (u32)(image->name_offset - image_names_offset(image));

	if (image->is_64)
		((Elf64_Shdr *)headers)[index] =
			(Elf64_Shdr){ name_index, type, 0, 0, offset, size };
	else
		((Elf32_Shdr *)headers)[index] =
			(Elf32_Shdr){ name_index, type, 0, 0, (u32)offset, (u32)size };
	memcpy(image->bytes + image->name_offset, name, strlen(name) + 1);
	image->name_offset += strlen(name) + 1;
}

struct section_copy {
	const struct dwarf_section *section;
	u8 *out;
	bool is_done;
};

static void section_copy(void *copies, u32 index)
{
	struct section_copy *copy = (struct section_copy *)copies + index;
	const struct dwarf_section *section = copy->section;

	if (!section->compression && section->size)
		memcpy(copy->out, section->bytes.at, section->size);
	copy->is_done =
		!section->compression ||
		old_elfutils_unpack(section->compression, section->bytes, copy->out, section->size);
}

static bool copies_make(struct section_copy *copies, u32 count, size_t size, GError **error)
{
	if (size >= PARALLEL_LEAST_SIZE)
		parallel_run(count, section_copy, copies);
	for (u32 i = 0; i < count; i++) {
		if (size < PARALLEL_LEAST_SIZE)
			section_copy(copies, i);
		if (!copies[i].is_done)
			return fail(error, "its section %s cannot be unpacked",
				    copies[i].section->name);
	}
	return true;
}

static GBytes *image_build(const GElf_Ehdr *like, const struct dwarf_section *sections,
			   size_t count, GError **error)
{
	struct image image = { .is_64 = like->e_ident[EI_CLASS] == ELFCLASS64,
			       .section_count = count + 2 };
	size_t names_size = 1, data_size = 0;
	g_autofree struct section_copy *copies = g_new(struct section_copy, count);
	g_autofree u8 *bytes = NULL;

	for (size_t i = 0; i < count; i++) {
		names_size += strlen(sections[i].name) + 1;
		data_size += IMAGE_ALIGN(MIN(sections[i].size, SECTION_MAX_SIZE));
	}
	image.name_offset = image_names_offset(&image);
	image.data_offset = IMAGE_ALIGN(image.name_offset + names_size);
	if (data_size < SECTION_MAX_SIZE)
		image.bytes = bytes = g_try_malloc0(image.data_offset + data_size);
	if (!bytes) {
		fail(error, "it is too large for this machine's memory");
		return NULL;
	}
	image_put_header(&image, like);
	image_put_section(&image, 1, "", SHT_STRTAB, image.name_offset, names_size);
	for (size_t i = 0; i < count; i++) {
		const struct dwarf_section *section = &sections[i];

		copies[i] = (struct section_copy){ section, bytes + image.data_offset };
		image_put_section(&image, i + 2, section->name, SHT_PROGBITS, image.data_offset,
				  section->size);
		image.data_offset += IMAGE_ALIGN(section->size);
	}
	if (!copies_make(copies, (u32)count, data_size, error))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), image.data_offset);
}

static bool sections_copy(struct dwarf_file *dwarf, const struct elf_file *like,
			  const struct dwarf_section *sections, size_t count, GError **error)
{
	u64 left = elf_file_most_unpacked(like);

	for (size_t i = 0; i < count; left -= sections[i++].size) {
		if (sections[i].size > left) {
			dwarf->file = NULL;
			return fail(error, "its section %s would grow more than %d-fold",
				    sections[i].name, ELF_MAX_RATIO);
		}
	}
	dwarf->file = dwarf->copy =
		elf_file_new(image_build(&like->header, sections, count, error), like->origin);
	return dwarf->file;
}

static bool dwarf_file_begin(struct dwarf_file *dwarf, GError **error)
{
	dwarf->dwarf = dwarf_begin_elf(dwarf->file->elf, DWARF_C_READ, NULL);
	if (!dwarf->dwarf)
		return fail(error, "it is damaged (%s)", dwarf_errmsg(-1));
	/* Else libdw would open whatever path the file gives for its dwz file, even a pipe. */
	dwarf_setalt(dwarf->dwarf, dwarf->dwarf);
	return true;
}

bool dwarf_file_build(struct dwarf_file *dwarf, const struct elf_file *like,
		      const struct dwarf_section *sections, size_t count, GError **error)
{
	return sections_copy(dwarf, like, sections, count, error) && dwarf_file_begin(dwarf, error);
}

bool dwarf_file_unpack(struct dwarf_file *dwarf, const struct elf_file *file,
		       const char *const *names, GError **error)
{
	g_autofree struct dwarf_section *sections = NULL;
	bool is_compressed = false;
	size_t count = 0;

	dwarf->file = file;
	sections_for_each(section, file)
		is_compressed |= (section.header.sh_flags & SHF_COMPRESSED) ||
				 g_str_has_prefix(section.name, ".zdebug");
	if (!is_compressed)
		return true;
	sections = g_new(struct dwarf_section, g_strv_length((char **)names));
	for (; *names; names++) {
		struct elf_section section;

		if (section_find(file, *names, &section))
			sections[count++] = section_read(file, &section, *names);
	}
	return sections_copy(dwarf, file, sections, count, error);
}

bool dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
		     const char *const *names, GError **error)
{
	return dwarf_file_unpack(dwarf, file, names, error) && dwarf_file_begin(dwarf, error);
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	dwarf_end(dwarf->dwarf);
	elf_file_free(dwarf->copy);
	*dwarf = (struct dwarf_file){};
}
