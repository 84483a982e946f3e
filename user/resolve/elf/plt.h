/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the stubs in a binary's procedure linkage tables after the functions that they lead to. */
#pragma once

#include "resolve/elf/symtab.h"

/* A stub is known by the slot that it jumps through, since linkers order stubs differently. */
struct plt;

bool plt_is_section(const struct elf_section *section);

/* @symtab names the indirect functions. */
struct plt *plt_new(const struct elf_file *file, struct symtab *symtab);
void plt_free(struct plt *plt);

const struct elf_symbol *plt_find(const struct plt *plt, u64 elf_addr);

/*
 * Reads the relocation of the slot at @slot_addr, slowly. Returns the name of the function that it
 * imports, or else NULL and sets @elf_addr to what it points to; to 0 if that is unknown.
 */
char *plt_slot_target(const struct elf_file *file, u64 slot_addr, u64 *elf_addr);
