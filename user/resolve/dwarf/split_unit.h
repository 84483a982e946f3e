/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the entries that -gsplit-dwarf left in a .dwo file or .dwp package, and their addresses. */
#pragma once

#include "resolve/dwarf/dwarf_file.h"
#include "resolve/locate/binary_files.h"

/* The .dwp file of a binary, which is looked for on first use. Zero it to start. */
struct split_package {
	bool was_sought;
	struct elf_file *file;
	struct dwarf_file dwarf;
};

void split_package_deinit(struct split_package *package);

/*
 * blip joins a unit to its skeleton itself. libdw (up to 0.196 at least) insists on opening the
 * .dwo file on its own: only at the build's paths, whatever is there, and never in an archive.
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
/* @sections is the ELF file that holds the skeleton. */
struct split_unit *split_unit_open(const struct debug_owner *owner, struct split_package *package,
				   const struct elf_file *sections, Dwarf_Die *skeleton,
				   GError **error);
void split_unit_free(struct split_unit *unit);

/* Adds the addresses of @die, an entry of @unit, to @ranges. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct ranges *ranges,
		       u64 value);
