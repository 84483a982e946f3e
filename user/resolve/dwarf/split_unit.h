/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/dwarf/split_package.h"

/*
 * The entries of a unit that -gsplit-dwarf left in a .dwo file or a .dwp package. libdw can join
 * them to their skeleton only from a .dwo at its original path, unchecked, so blip does the
 * joining.
 */
struct split_unit {
	struct elf_file *own_file; /* NULL if the unit is from a package */
	struct dwarf_file dwarf;
	Dwarf_Die root;

	/* What its addresses refer to in the skeleton. */
	u16 version;
	u8 addr_size;
	u64 base_addr;
	struct cursor addrs;
	struct cursor range_lists;
};

bool split_unit_is_skeleton(Dwarf_Die *unit);
/* @sections holds the skeleton. */
struct split_unit *split_unit_open(const struct debug_owner *owner, struct split_package *package,
				   const struct elf_file *sections, Dwarf_Die *skeleton,
				   GError **error);
void split_unit_free(struct split_unit *unit);

/* Adds the addresses of @die, an entry of @unit, to @ranges. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct ranges *ranges,
		       u64 value);
