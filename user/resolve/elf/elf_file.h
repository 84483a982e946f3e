/* SPDX-License-Identifier: GPL-2.0-only */
/* An ELF file in memory, checked against limits, with bounds-checked access to its sections. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/ranges.h"
#include "capture/types/elf_headers.h"
#include "capture/types/file_id.h"
#include "resolve/elf/mapped_bytes.h"

/* Compressed data may grow to ELF_FREE_EXPANSION plus ELF_MAX_RATIO times the file's size. */
#define ELF_FREE_EXPANSION MIB
#define ELF_MAX_RATIO 128

/* It holds no descriptor, so thousands can be open. */
struct elf_file {
	GBytes *bytes;
	GBytes *original; /* if @bytes are a copy with a rebuilt section table; else NULL */
	Elf *elf;
	GElf_Ehdr header;
	char *origin;	      /* where it came from, for messages */
	u64 filled_size;      /* of @bytes, without an outline's holes */
	struct ranges pieces; /* the offsets that an outline has; none for a whole file */
	bool has_lost_dwarf;  /* it is the outline of a file that had DWARF */
};

static inline bool elf_file_is_outline(const struct elf_file *file)
{
	return file->pieces.count;
}

/*
 * Takes over @bytes, which may be NULL. NULL unless they are a sound little-endian ELF file. One
 * whose section table is missing or unusable gets a new one.
 */
struct elf_file *elf_file_new(GBytes *bytes, const char *origin);
struct elf_file *elf_file_new_sparse(GBytes *bytes, u64 filled_size, const char *origin);
void elf_file_free(struct elf_file *file);

typedef struct elf_file ElfFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

static inline u64 elf_file_most_unpacked(const struct elf_file *file)
{
	return ELF_FREE_EXPANSION + ELF_MAX_RATIO * file->filled_size;
}

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* Steps to the next section; zero @section to start. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_find_section(const struct elf_file *file, const char *name,
			   struct elf_section *section);
/* As stored, so maybe compressed. Empty if the section has no bytes within the file. */
struct cursor elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *header);
/* The same by name; empty if there is no such section. */
struct cursor elf_file_section(const struct elf_file *file, const char *name);
bool elf_file_has_section(const struct elf_file *file, const char *name);
bool elf_file_has_dwarf(const struct elf_file *file);
struct cursor elf_file_bytes(const struct elf_file *file);
/* As on disk. */
struct cursor elf_file_original(const struct elf_file *file);
/* Of kind FILE_ID_NONE if the file has no build ID. */
struct file_id elf_file_build_id(const struct elf_file *file);

/* Sets @file_offset, and returns how many bytes its segment has from there; 0 outside all. */
u64 elf_addr_to_offset(Elf *elf, u64 elf_addr, u64 *file_offset);
/* The bytes from @elf_addr to the end of its segment; empty if none is loaded there. */
struct cursor elf_file_bytes_at(const struct elf_file *file, u64 elf_addr);

#define sections_for_each(section, file) \
	for (struct elf_section section = {}; elf_file_next_section(file, &section);)
