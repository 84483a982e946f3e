/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the symbol table in a 64-bit ELF file that has lost the section headers for it. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"

/* Searches @file from @offset on, and makes the headers of the symbols and of their names. */
bool lost_symtab_find(struct cursor file, u64 offset, GElf_Shdr *symbols, GElf_Shdr *names);
