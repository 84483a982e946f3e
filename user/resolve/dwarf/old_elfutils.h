/* SPDX-License-Identifier: GPL-2.0-only */
/* Stand-ins for what elfutils 0.186 lacks, each with the version that makes it needless. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "resolve/elf/elf_file.h"

/* Needless from 0.189 on, if built with libzstd: its elf_compress() then unpacks zstd too. */
bool old_elfutils_unpack(u32 compression, struct cursor packed, u8 *out, u64 size);

/* The sections that one unit of a .dwp package would have as a .dwo file. Zero it to start. */
struct package_unit {
	struct cursor info, abbrev, range_lists;
	struct buffer strings, string_offsets; /* for the caller to free */
};

/* Needless from 0.191 on, which reads a package's units and has dwarf_cu_dwp_section_info(). */
bool old_elfutils_extract(const struct elf_file *package, u64 unit_id, struct package_unit *unit);

/* Needless from 0.196 on. Before, dwarf_formref_die() seeks DW_FORM_ref_sup4 in the wrong file. */
bool old_elfutils_follow(Dwarf_Attribute *reference, Dwarf_Die *target);
