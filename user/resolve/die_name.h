/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <elfutils/libdw.h>

/* The readable, qualified name of the function that @die is an instance of, or NULL. */
char *die_function_name(Dwarf_Die *die);
