/* SPDX-License-Identifier: GPL-2.0-only */
/* Presents the table that a runtime has in a binary as symbols, source frames and unwind rules. */
#pragma once

#include "resolve/dwarf/source_frame.h"
#include "resolve/elf/symtab.h"
#include "runtime/code_table.h"

struct own_table;

/* NULL unless a runtime has a table in @file, which must outlive the result. */
struct own_table *own_table_new(const struct elf_file *file);
void own_table_free(struct own_table *table);

/* Here and below, @table may be NULL. */
const struct elf_symbol *own_table_symbol(struct own_table *table, u64 elf_addr);
/* Appends the struct source_frame at @elf_addr, innermost first. False if it is not covered. */
bool own_table_frames(struct own_table *table, u64 elf_addr, GArray *frames);
/* As in struct code_table_ops. */
bool own_table_rule(struct own_table *table, u64 elf_pc, enum pc_kind kind, struct frame_rule *rule,
		    struct addr_range *row);
