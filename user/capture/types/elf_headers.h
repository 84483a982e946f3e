/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the headers of an ELF file that is anyone's and may change meanwhile. libelf will not do
 * for that: it allocates for as many headers as a sparse file claims, and reads the claim itself.
 */
#pragma once

#include <gelf.h>

#include "base/cursor.h"

#define ELF_MAX_SECTIONS 16384
#define ELF_MAX_SEGMENTS 1024

/* A file that is open as @fd, or else is in memory. */
struct elf_input {
	int fd;
	struct cursor bytes;
	u64 start; /* where it begins, if it is a member of another */
};

/* Those of a 32-bit file are widened. A table that is too long, or not all in the file,
 * is empty. */
struct elf_headers {
	GElf_Ehdr header;
	GArray *sections; /* of GElf_Shdr */
	GArray *segments; /* of GElf_Phdr */
};

/* False unless @file starts with a little-endian header that has its count of segments. */
bool elf_header_parse(struct cursor file, GElf_Ehdr *header);

/* False as above. The arrays are there even then. */
bool elf_headers_init(struct elf_headers *headers, struct elf_input input);
/* The same without the sections. */
bool elf_segments_init(struct elf_headers *headers, struct elf_input input);
void elf_headers_deinit(struct elf_headers *headers);

typedef struct elf_headers ElfHeaders;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ElfHeaders, elf_headers_deinit)

static inline bool elf_is_wide(const GElf_Ehdr *header)
{
	return header->e_ident[EI_CLASS] == ELFCLASS64;
}

static inline size_t elf_word_size(const GElf_Ehdr *header)
{
	return elf_is_wide(header) ? sizeof(u64) : sizeof(u32);
}

GElf_Shdr elf_section_parse(struct cursor *table, const GElf_Ehdr *header);

/* The first segment of @type, or NULL. */
const GElf_Phdr *elf_segment_find(const struct elf_headers *headers, u32 type);
/* Where the last loaded byte ends in the file; 0 if there is none. */
u64 elf_loaded_size(const struct elf_headers *headers);
/* The same for the last byte of code. */
u64 elf_code_end_offset(const struct elf_headers *headers);
/* Sets @offset, and returns how many bytes the file has from there in that segment, if any. */
u64 elf_offset_of(const struct elf_headers *headers, u64 elf_addr, u64 *offset);

/* The bytes and a NUL. NULL if they are more than @most_size, or not in the file. */
void *elf_contents_read(struct elf_input input, u64 offset, u64 size, u64 most_size);
