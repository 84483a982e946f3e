/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the headers of an ELF file that is anyone's and may change meanwhile. libelf will not do
 * for that: it allocates for as many headers as a sparse file claims, and reads the claim itself.
 */
#pragma once

#include <gelf.h>

#include "base/cursor.h"

/* A file that is open as @fd, or else is in memory. */
struct elf_input {
	int fd;
	struct cursor bytes;
};

/* Those of a 32-bit file are widened. A table that is not all in the file is empty. */
struct elf_headers {
	GElf_Ehdr header;
	GArray *sections; /* of GElf_Shdr */
	GArray *segments; /* of GElf_Phdr */
};

/* False unless @file starts with a little-endian header that holds its counts itself. */
bool elf_header_parse(struct cursor file, GElf_Ehdr *header);

/* False as above. The arrays are there even then. */
bool elf_headers_init(struct elf_headers *headers, struct elf_input input);
void elf_headers_deinit(struct elf_headers *headers);

typedef struct elf_headers ElfHeaders;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ElfHeaders, elf_headers_deinit)

/* The bytes and a NUL. NULL if they are more than @most_size, or not in the file. */
void *elf_contents_read(struct elf_input input, u64 offset, u64 size, u64 most_size);
