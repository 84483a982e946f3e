/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the linker's names of functions into readable ones, in whichever scheme they are. */
#pragma once

#include "resolve/mangling/scheme.h"

/*
 * The name that a programmer knows for @linker_name: demangled, without a symbol version and
 * without the suffixes that compilers give to a function's pieces and copies. Without clues, only
 * those schemes count that no C name can be taken for.
 */
char *name_readable(const char *linker_name);
char *name_readable_with(const char *linker_name, const struct name_clues *clues);

/* NULL unless @linker_name is in a known scheme. */
char *name_demangle(const char *linker_name, const struct name_clues *clues);
/* The same, but only for the schemes in which different functions can get one name. */
char *name_demangle_lossy(const char *linker_name, const struct name_clues *clues);

/* The bit of the language whose runtime has a function of that name, or 0. */
u32 name_shows_language(const char *linker_name);
