// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include <zstd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "capture/types/elf_headers.h"
#include "record/plugins/store/outline_writer.h"
#include "runtime/code_table.h"
#include "runtime/runtime.h"
#include "runtime/spin.h"

#define MAX_KEPT_SIZE GIB
#define MAX_NAMES_SIZE MIB
#define MAX_EXAMINED_SIZE (128 * MIB)
/* No linker makes more such sections, and each costs a pass. */
#define MAX_CODE_SECTIONS 64
#define MAX_RELOCATION_SECTIONS 4
/* The limit for gaps (code without call-frame information), and for pieces around landmarks. */
#define MAX_CODE_PIECES 2048
/* A large program without any call-frame information is left to its frame pointers. */
#define MAX_GAPS_SIZE (2 * MIB)
/* If there is a .debug_frame, a longer gap is taken to be covered by it. */
#define MAX_GAP_BESIDE_DEBUG_FRAME (64 * KIB)
/* The landmarks are the C library's, whose code is smaller than this. */
#define MAX_SEARCHED_CODE_SIZE (4 * MIB)
#define LANDMARK_MARGIN ((u64)32)
#define STEP_SIZE (128 * KIB)
/* The fastest level, since a recording waits for its outlines at its end. */
#define COMPRESSION_LEVEL 1

struct section {
	GElf_Shdr header;
	const char *name;
};

/* The file is anyone's and may change meanwhile, so it is read and not mapped. */
struct elf_original {
	int fd;
	u64 size;
	GElf_Ehdr header;
	GArray *sections;
	char *names;
};

/* Bytes by which the unwinder knows the returns from signals, fibers and clone(). */
static const struct landmark {
	u16 machine;
	const char *bytes;
	size_t size;
} landmarks[] = {
	{ EM_X86_64, "\x0f\x05", 2 },
	{ EM_X86_64, "\x48\x89\xdc\x48\x8b\x3c\x24", 7 },
	{ EM_386, "\xcd\x80", 2 },
	{ EM_AARCH64, "\x01\x00\x00\xd4", 4 },
	{ EM_AARCH64, "\x03\xd5\xe0\x03\x13\xaa", 6 },
};

static void *contents_read(const struct elf_original *file, const GElf_Shdr *header, u64 most_size)
{
	return elf_contents_read((struct elf_input){ file->fd }, header->sh_offset, header->sh_size,
				 most_size);
}

static bool sections_name(struct elf_original *file, const GArray *headers)
{
	bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	const GElf_Shdr *names;

	if (file->header.e_shentsize != (is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)) ||
	    file->header.e_shstrndx >= headers->len)
		return false;
	names = &g_array_index(headers, GElf_Shdr, file->header.e_shstrndx);
	file->names = contents_read(file, names, MAX_NAMES_SIZE);
	if (!file->names)
		return false;
	array_for_each(const GElf_Shdr, header, headers) {
		struct section section = { *header,
					   file->names + MIN(header->sh_name, names->sh_size) };

		g_array_append_val(file->sections, section);
	}
	return file->sections->len > 1;
}

static bool original_init(struct elf_original *file, int fd)
{
	g_auto(ElfHeaders) headers = {};
	bool is_elf = elf_headers_init(&headers, (struct elf_input){ fd });
	struct stat status = {};

	fstat(fd, &status);
	*file = (struct elf_original){ fd, (u64)status.st_size, headers.header,
				       g_array_new(FALSE, FALSE, sizeof(struct section)) };
	return is_elf && sections_name(file, headers.sections);
}

static void original_deinit(struct elf_original *file)
{
	g_array_unref(file->sections);
	g_free(file->names);
}

static const GElf_Shdr *section_find(const struct elf_original *file, const char *name)
{
	array_for_each(const struct section, section, file->sections)
		if (section->header.sh_type != SHT_NOBITS && g_str_equal(section->name, name))
			return &section->header;
	return NULL;
}

static bool has_dwarf(const struct elf_original *file)
{
	return section_find(file, ".debug_info") || section_find(file, ".zdebug_info");
}

bool file_has_dwarf(int fd)
{
	__attribute__((cleanup(original_deinit))) struct elf_original file;

	return original_init(&file, fd) && has_dwarf(&file);
}

static bool is_kept(const struct section *section)
{
	static const char *const names[] = {
		".eh_frame", ".eh_frame_hdr",  ".debug_frame",	 ".zdebug_frame", ".got",
		".got.plt",  ".gnu_debuglink", ".gnu_debugdata", ".go.buildinfo", ".iplt",
		NULL,
	};

	switch (section->header.sh_type) {
	case SHT_NULL:
	case SHT_NOBITS:
		return false;
	case SHT_NOTE:
	case SHT_SYMTAB:
	case SHT_DYNSYM:
	case SHT_STRTAB:
	case SHT_GNU_versym:
		return true;
	case SHT_REL:
	case SHT_RELA:
		return section->header.sh_flags & SHF_ALLOC;
	default:
		return g_strv_contains(names, section->name) ||
		       g_str_has_prefix(section->name, ".plt");
	}
}

/* Skips the relative relocations, which linkers put first, are nearly all, and name no stub. */
static void relocations_trim(const struct elf_original *file, GElf_Shdr *header)
{
	u32 relative =
		file->header.e_machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
	g_autofree Elf64_Rela *all = contents_read(file, header, MAX_EXAMINED_SIZE);

	for (const Elf64_Rela *each = all;
	     all && header->sh_size >= sizeof(*each) && ELF64_R_TYPE(each->r_info) == relative;
	     each++) {
		header->sh_offset += sizeof(*each);
		header->sh_size -= sizeof(*each);
	}
}

static void piece_add(GArray *pieces, u64 offset, u64 size)
{
	if (size)
		g_array_append_val(pieces, ((struct outline_piece){ offset, size }));
}

static int piece_compare(const void *left, const void *right)
{
	const struct outline_piece *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

static void pieces_join(GArray *pieces)
{
	struct outline_piece *all = (void *)pieces->data;
	guint count = 0;

	g_array_sort(pieces, piece_compare);
	array_for_each(const struct outline_piece, piece, pieces) {
		struct outline_piece *last = count ? &all[count - 1] : NULL;

		if (last && piece->offset - last->offset <= last->size)
			last->size = MAX(last->size, piece->offset - last->offset + piece->size);
		else
			all[count++] = *piece;
	}
	g_array_set_size(pieces, count);
}

/* The addresses that .eh_frame covers. Code described in an unusual encoding counts as a gap. */
static GArray *covered_list(const struct elf_original *file)
{
	GArray *covered = g_array_new(FALSE, FALSE, sizeof(struct outline_piece));
	const GElf_Shdr *header = section_find(file, ".eh_frame");
	g_autofree u8 *bytes = header ? contents_read(file, header, MAX_EXAMINED_SIZE) : NULL;
	struct cursor rest = cursor_over(bytes, bytes ? header->sh_size : 0);

	while (cursor_left(&rest) && !rest.failed) {
		struct cursor entry = cursor_split(&rest, cursor_u32(&rest));
		bool is_function = cursor_u32(&entry);
		u64 field_addr = is_function ? header->sh_addr + (u64)(entry.at - bytes) : 0;
		u64 addr = field_addr + (u64)(s64)(s32)cursor_u32(&entry);
		u32 size = cursor_u32(&entry);

		if (is_function && !entry.failed)
			piece_add(covered, addr, size);
	}
	pieces_join(covered);
	return covered;
}

static void gaps_add(GArray *gaps, const GElf_Shdr *code, const GArray *covered)
{
	u64 done = 0;

	array_for_each(const struct outline_piece, function, covered) {
		u64 start = function->offset - code->sh_addr;

		if (start >= code->sh_size)
			continue;
		piece_add(gaps, code->sh_offset + done, start - MIN(start, done));
		done = MIN(start + function->size, code->sh_size);
	}
	piece_add(gaps, code->sh_offset + done, code->sh_size - done);
}

static void landmarks_add(GArray *marked, const struct elf_original *file, const GElf_Shdr *code)
{
	g_autofree u8 *bytes = contents_read(file, code, MAX_SEARCHED_CODE_SIZE);

	for (size_t i = 0; bytes && i < G_N_ELEMENTS(landmarks); i++) {
		const struct landmark *mark = &landmarks[i];
		const u8 *at = bytes, *end = bytes + code->sh_size;

		for (; mark->machine == file->header.e_machine && marked->len < MAX_CODE_PIECES &&
		       (at = memmem(at, (size_t)(end - at), mark->bytes, mark->size));
		     at++) {
			u64 start = (u64)(at - bytes) - MIN((u64)(at - bytes), LANDMARK_MARGIN);

			piece_add(marked, code->sh_offset + start,
				  MIN(2 * LANDMARK_MARGIN, code->sh_size - start));
		}
	}
}

static int longer_first(const void *left, const void *right)
{
	const struct outline_piece *a = left, *b = right;

	return COMPARE(b->size, a->size);
}

/* The reader finds where such a library spins from its instructions. */
static bool is_spinning_runtime(const struct elf_original *file)
{
	const GElf_Shdr *header = section_find(file, ".dynstr");
	g_autofree u8 *names = header ? contents_read(file, header, MAX_NAMES_SIZE) : NULL;

	for (size_t i = 0; names && i < RUNTIME_COUNT; i++)
		if (runtimes[i]->spin &&
		    runtimes[i]->spin->is_library(cursor_over(names, header->sh_size)))
			return true;
	return false;
}

static void code_add(GArray *pieces, const struct elf_original *file)
{
	g_autoptr(GArray) covered = covered_list(file);
	g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(struct outline_piece));
	g_autoptr(GArray) marked = g_array_new(FALSE, FALSE, sizeof(struct outline_piece));
	bool has_more_rules =
		section_find(file, ".debug_frame") || section_find(file, ".zdebug_frame");
	bool keeps_all = is_spinning_runtime(file);
	u64 room = MAX_GAPS_SIZE;
	guint count = 0;

	array_for_each(const struct section, section, file->sections) {
		if (section->header.sh_type != SHT_PROGBITS ||
		    !(section->header.sh_flags & SHF_EXECINSTR))
			continue;
		if (count++ == MAX_CODE_SECTIONS || gaps->len > covered->len + MAX_CODE_SECTIONS)
			break;
		if (keeps_all && section->header.sh_size <= MAX_SEARCHED_CODE_SIZE)
			piece_add(pieces, section->header.sh_offset, section->header.sh_size);
		gaps_add(gaps, &section->header, covered);
		landmarks_add(marked, file, &section->header);
	}
	g_array_append_vals(pieces, marked->data, marked->len);
	/* The longest first, since short gaps are only padding. */
	g_array_sort(gaps, longer_first);
	count = 0;
	array_for_each(const struct outline_piece, gap, gaps) {
		if (gap->size > (has_more_rules ? MIN(room, MAX_GAP_BESIDE_DEBUG_FRAME) : room))
			continue;
		g_array_append_vals(pieces, gap, 1);
		room -= gap->size;
		if (++count == MAX_CODE_PIECES)
			break;
	}
}

static void sections_add(struct outline_plan *plan, const struct elf_original *file)
{
	bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	u8 *entry = plan->table;
	u32 trimmed = 0;

	array_for_each(const struct section, section, file->sections) {
		GElf_Shdr header = section->header;

		if (!is_kept(section) && header.sh_type != SHT_NULL)
			header.sh_type = SHT_NOBITS;
		if (is_wide && header.sh_type == SHT_RELA && trimmed++ < MAX_RELOCATION_SECTIONS)
			relocations_trim(file, &header);
		if (is_kept(section))
			piece_add(plan->pieces, header.sh_offset, header.sh_size);
		/* A 32-bit header gets only the name and type, which begin both classes. */
		memcpy(entry, &header, is_wide ? sizeof(header) : offsetof(Elf32_Shdr, sh_flags));
		entry += file->header.e_shentsize;
	}
}

static void code_tables_add(GArray *pieces, int fd)
{
	g_auto(ElfHeaders) headers = {};

	if (!elf_headers_init(&headers, (struct elf_input){ fd }))
		return;
	for (u32 id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes[id]->code_table)
			runtimes[id]->code_table->list_pieces((struct elf_input){ fd }, &headers,
							      pieces);
}

static bool pieces_fit(const GArray *pieces, u64 file_size)
{
	array_for_each(const struct outline_piece, piece, pieces)
		if (piece->offset > file_size || piece->size > file_size - piece->offset)
			return false;
	return true;
}

bool outline_plan_init(struct outline_plan *plan, int fd)
{
	__attribute__((cleanup(original_deinit))) struct elf_original file;
	const GElf_Ehdr *header = &file.header;
	u64 kept_size = 0;

	*plan = (struct outline_plan){ .pieces = g_array_new(FALSE, FALSE,
							     sizeof(struct outline_piece)) };
	if (!original_init(&file, fd) || file.size > OUTLINE_MAX_FILE_SIZE)
		return false;
	plan->table_piece = (struct outline_piece){ header->e_shoff,
						    (u64)header->e_shnum * header->e_shentsize };
	plan->table = g_malloc(plan->table_piece.size);
	if (!file_read_at(fd, plan->table, plan->table_piece.size, plan->table_piece.offset))
		return false;
	piece_add(plan->pieces, plan->table_piece.offset, plan->table_piece.size);
	piece_add(plan->pieces, 0, sizeof(Elf64_Ehdr));
	piece_add(plan->pieces, header->e_phoff, (u64)header->e_phnum * header->e_phentsize);
	sections_add(plan, &file);
	code_add(plan->pieces, &file);
	code_tables_add(plan->pieces, fd);
	if (!pieces_fit(plan->pieces, file.size))
		return false;
	pieces_join(plan->pieces);
	array_for_each(const struct outline_piece, piece, plan->pieces)
		kept_size += piece->size;
	plan->header = (struct outline_header){ .file_size = file.size,
						.piece_count = plan->pieces->len,
						.flags = has_dwarf(&file) ? OUTLINE_HAD_DWARF : 0 };
	memcpy(plan->header.magic, OUTLINE_MAGIC, sizeof(plan->header.magic));
	return kept_size <= MAX_KEPT_SIZE && plan->pieces->len <= OUTLINE_MAX_PIECES;
}

void outline_plan_deinit(struct outline_plan *plan)
{
	g_clear_pointer(&plan->pieces, g_array_unref);
	g_clear_pointer(&plan->table, g_free);
}

struct packer {
	ZSTD_CCtx *zstd;
	struct pacer *pacer;
	int fd;
	u8 in[STEP_SIZE];
	u8 out[STEP_SIZE];
};

static bool bytes_pack(struct packer *packer, const void *bytes, size_t size,
		       ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { bytes, size };
	size_t pending;

	do {
		ZSTD_outBuffer out = { packer->out, sizeof(packer->out) };

		pending = ZSTD_compressStream2(packer->zstd, &out, &in, directive);
		/* Compression fails only when memory runs out, which is fatal throughout. */
		g_assert(!ZSTD_isError(pending));
		if (!fd_write_whole(packer->fd, packer->out, out.pos))
			return false;
	} while (in.pos < in.size || (directive == ZSTD_e_end && pending));
	return true;
}

static void step_read(const struct outline_plan *plan, int fd, u8 *bytes, u64 offset, u64 size)
{
	const struct outline_piece *table = &plan->table_piece;
	u64 start = MAX(offset, table->offset);
	u64 end = MIN(offset + size, table->offset + table->size);

	if (!file_read_at(fd, bytes, size, offset))
		memset(bytes, 0, size);
	if (start < end)
		memcpy(bytes + (start - offset), plan->table + (start - table->offset),
		       end - start);
}

static bool pieces_pack(struct packer *packer, const struct outline_plan *plan, int from)
{
	array_for_each(const struct outline_piece, piece, plan->pieces) {
		for (u64 done = 0; done < piece->size; done += STEP_SIZE) {
			u64 size = MIN(piece->size - done, STEP_SIZE);

			pacer_wait(packer->pacer);
			step_read(plan, from, packer->in, piece->offset + done, size);
			if (!bytes_pack(packer, packer->in, size, ZSTD_e_continue))
				return false;
		}
	}
	return true;
}

bool outline_write(const struct outline_plan *plan, int from, int to, struct pacer *pacer)
{
	g_autofree struct packer *packer = g_new(struct packer, 1);
	bool is_written;

	packer->zstd = ZSTD_createCCtx();
	packer->pacer = pacer;
	packer->fd = to;
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
	is_written =
		fd_write_whole(to, &plan->header, sizeof(plan->header)) &&
		bytes_pack(packer, plan->pieces->data,
			   plan->pieces->len * sizeof(struct outline_piece), ZSTD_e_continue) &&
		pieces_pack(packer, plan, from) && bytes_pack(packer, NULL, 0, ZSTD_e_end);
	ZSTD_freeCCtx(packer->zstd);
	return is_written;
}
