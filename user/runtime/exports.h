/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds what a 64-bit binary that is anyone's exports, with a few small reads and
 * without libelf. */
#pragma once

#include "capture/types/elf_headers.h"

/* False unless the file defines @name in its dynamic symbols. */
bool elf_export_find(struct elf_input file, const struct elf_headers *headers, const char *name,
		     Elf64_Sym *symbol);

/* Reads what a segment puts at @elf_addr. False if the file does not hold all of it. */
bool elf_loaded_read(struct elf_input file, const struct elf_headers *headers, u64 elf_addr,
		     void *to, size_t size);
