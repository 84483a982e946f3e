/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <elfutils/libdw.h>

#include "base/types.h"

/* The readable, qualified name of the function that @die is an instance of, or NULL. */
char *die_function_name(Dwarf_Die *die);

/* For an inlined call, the entry that describes the function; otherwise @die itself. */
Dwarf_Die die_callee(Dwarf_Die die);
bool die_is_external(const Dwarf_Die *die);
/* Where that function is defined; 0 if unknown. */
u32 die_line(const Dwarf_Die *die);
/* The file that defines that function, as an index in the line table of @unit. False if unknown. */
bool die_file_find(const Dwarf_Die *die, Dwarf_Die *unit, Dwarf_Word *file_index);
