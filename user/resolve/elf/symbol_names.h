/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the names of one binary readable, with what its other symbols show of its languages. */
#pragma once

#include "resolve/elf/demangle.h"
#include "resolve/elf/elf_file.h"

/* Zero it to start. */
struct symbol_names {
	u32 languages;
	GPtrArray *files;
	/* These are made on first use, and for no plain C, C++ or Rust binary. */
	GHashTable *all;     /* the names of all symbols */
	GHashTable *numbers; /* by linker name, for functions that would share a readable one */
};

void symbol_names_deinit(struct symbol_names *names);

/* Before the first look-up: each file with symbols, and the name of each function in it. */
void symbol_names_add_file(struct symbol_names *names, const struct elf_file *file);

static inline void symbol_names_note(struct symbol_names *names, const char *linker_name)
{
	names->languages |= name_shows_language(linker_name);
}

/* As name_readable(). Overloads whose names would be equal are "first [#1]" and "first [#2]". */
char *symbol_names_read(struct symbol_names *names, const char *linker_name);
