/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a function's name and definition from its debugging information entries (DIEs). */
#pragma once

#include <elfutils/libdw.h>

#include "resolve/dwarf/source_frame.h"

/* Read an attribute of @die itself, following no reference. NULL or false if it is absent. */
const char *die_string(Dwarf_Die *die, unsigned int name);
bool die_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number);

/* The readable, qualified name of the function that @die is an instance of, or NULL. */
char *die_function_name(Dwarf_Die *die);

/* For an inlined call, the entry that describes the function; otherwise @die itself. */
Dwarf_Die die_callee(Dwarf_Die die);
/* Fills @origin, but gives its file as @file_index in the line table of @unit. False if unknown. */
bool die_origin(const Dwarf_Die *die, struct function_origin *origin, Dwarf_Die *unit,
		Dwarf_Word *file_index);
