/* SPDX-License-Identifier: GPL-2.0-only */
/* All that stands in for what elfutils 0.186 lacks, each piece with the version that retires it. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "resolve/elf/elf_file.h"

/* Retired by 0.189 if built with libzstd: its elf_compress() unpacks zstd as well as zlib. */
bool old_elfutils_unpack(u32 compression, struct cursor packed, u8 *out, u64 size);

/* The sections that one unit of a .dwp package would have as a .dwo file. Zero it to start. */
struct package_unit {
	struct cursor info, abbrev, range_lists;
	struct buffer strings, string_offsets; /* for the caller to free */
};

/* Retired by 0.191, which reads a package's units itself and has dwarf_cu_dwp_section_info(). */
bool old_elfutils_extract(const struct elf_file *package, u64 unit_id, struct package_unit *unit);

/* Retired by 0.196. Before it, dwarf_formref_die() looks up DW_FORM_ref_sup4 in the wrong file. */
bool old_elfutils_follow(Dwarf_Attribute *reference, Dwarf_Die *target);
