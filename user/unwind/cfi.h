/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the unwind rule for an address from DWARF's call-frame information, through libdw. */
#pragma once

#include "unwind/rule.h"

/* False if @cfi, which may be NULL, has nothing usable. The rule lives no longer than @cfi. */
bool cfi_rule(Dwarf_CFI *cfi, const struct isa *isa, u64 elf_addr, struct frame_rule *rule);
/* The addresses around @elf_addr that have its row of the table; maybe not all of them. */
bool cfi_row(Dwarf_CFI *cfi, u64 elf_addr, u64 *start_addr, u64 *end_addr);
