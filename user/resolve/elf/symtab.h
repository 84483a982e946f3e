/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/elf/elf_file.h"
#include "resolve/symbol.h"

/* The functions in the symbol tables of one binary. Names are made readable on first use. */
struct symtab;

/* Reads @file's own tables. Every file must outlive the result. */
struct symtab *symtab_new(const struct elf_file *file);
void symtab_free(struct symtab *symtab);

/* Whether static functions are in it, which they are not after stripping. */
bool symtab_has_statics(const struct symtab *symtab);
/* Adds the tables of a debug file. Only before the first look-up. */
void symtab_add(struct symtab *symtab, const struct elf_file *file);

const struct symbol *symtab_find(struct symtab *symtab, u64 elf_addr);

/* One of the functions that share a name. */
struct symtab_twin {
	u64 addr; /* of one of its pieces */
	/* "util.c"; or "util.c#2" if that fits several, "#2" if no file is named. NULL if global.
	 */
	char *file;
};

/*
 * If @symbol is not of the only function of its name: the struct symtab_twin of its own, and then
 * those of at most @limit others. Otherwise NULL. The caller frees it.
 */
GArray *symtab_twins(struct symtab *symtab, const struct symbol *symbol, u32 limit);

/* The name of the indirect function whose resolver starts at @elf_addr, or NULL. */
char *symtab_ifunc_name(struct symtab *symtab, u64 elf_addr);

typedef void symtab_visitor(void *context, const char *linker_name, u64 elf_addr, u8 type);
/* Each symbol of STT_FUNC or STT_GNU_IFUNC, once for each table that has it. */
void symtab_visit(const struct symtab *symtab, symtab_visitor *visit, void *context);
