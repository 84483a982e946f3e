/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the function at an address in a binary's symbol tables, and names it on first use. */
#pragma once

#include "resolve/elf/elf_file.h"

/* Its strings live as long as whatever it was looked up in. They are any bytes, not only UTF-8. */
struct elf_symbol {
	u64 addr;
	u64 end_addr;
	/*
	 * Readable: demangled, and the same for all pieces of a function (.cold, .part.0). Code
	 * that several functions share is "first or second", and a stub is "name@plt".
	 */
	const char *name;
	const char *linker_name;
	bool is_plt;	/* a stub; it has no frame of its own */
	bool is_folded; /* shared by several functions, so that no source line can be trusted */
};

struct symtab;

/* Reads @file's own tables. Every file must outlive the result. */
struct symtab *symtab_new(const struct elf_file *file);
void symtab_free(struct symtab *symtab);

/* Whether the table has static functions, which stripping removes. */
bool symtab_has_statics(const struct symtab *symtab);
/* Adds the tables of a debug file. Only before the first look-up. */
void symtab_add(struct symtab *symtab, const struct elf_file *file);

const struct elf_symbol *symtab_find(struct symtab *symtab, u64 elf_addr);

/* As name_readable(), with what the table shows of the languages in the binary. */
char *symtab_readable_name(struct symtab *symtab, const char *linker_name);

/* One of the functions that share a name. */
struct symtab_twin {
	u64 addr;   /* of one of its pieces */
	char *file; /* "util.c", "util.c#2" if that fits several, or "#2"; NULL if it is global */
};

/*
 * Number 0 is the function of @symbol, and the others of its name follow. False past the last, and
 * if the name has only one. The caller frees @twin->file.
 */
bool symtab_twin(struct symtab *symtab, const struct elf_symbol *symbol, u32 number,
		 struct symtab_twin *twin);

/* The name of the indirect function whose resolver starts at @elf_addr, or NULL. */
const char *symtab_ifunc_name(struct symtab *symtab, u64 elf_addr);

typedef void symtab_visitor(void *context, const char *linker_name, u64 elf_addr, u8 type);
/* Each symbol of STT_FUNC or STT_GNU_IFUNC, once for each table that has it. */
void symtab_visit(const struct symtab *symtab, symtab_visitor *visit, void *context);
