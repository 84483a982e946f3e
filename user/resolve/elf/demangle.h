/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the linker's names of C++, Rust and Fortran functions into readable ones. */
#pragma once

#include "base/types.h"

/* A longer name is cut, and one that demangles to a longer one stays as it is. */
#define NAME_MAX_LENGTH 65536

/*
 * The name that a programmer knows for @linker_name: demangled, without a symbol version and
 * without the suffixes that compilers give to a function's pieces and copies.
 */
char *name_readable(const char *linker_name);

/* NULL unless @linker_name is in the scheme of C++, Rust or a Fortran module. */
char *name_demangle(const char *linker_name);
