/* SPDX-License-Identifier: GPL-2.0-only */
/* Unpacks the DWARF sections that are needed, within limits, and opens them with libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "resolve/elf/elf_file.h"

/* Left to itself, every libdw unpacks all sections, needed or not, to whatever size they claim. */
struct dwarf_file {
	const struct elf_file *file; /* in which no section that was asked for is compressed */
	Dwarf *dwarf;
	struct elf_file *copy; /* @file, if one had to be made */
};

/* A section for dwarf_file_build(). */
struct dwarf_section {
	const char *name;
	struct cursor bytes;
	u32 compression; /* ELFCOMPRESS_, or 0 */
	u64 size;	 /* once unpacked */
};

/* Opens the NULL-terminated @names of @file, which must outlive @dwarf. Any may be absent. */
bool dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
		     const char *const *names, GError **error);
/* The same, for a file that libdw is not to read: it sets no @dwarf->dwarf. */
bool dwarf_file_unpack(struct dwarf_file *dwarf, const struct elf_file *file,
		       const char *const *names, GError **error);
/* Opens a copy of @sections, as a file for the same machine as @like. */
bool dwarf_file_build(struct dwarf_file *dwarf, const struct elf_file *like,
		      const struct dwarf_section *sections, size_t count, GError **error);
/* Also safe if @dwarf is zeroed or has failed to open. */
void dwarf_file_close(struct dwarf_file *dwarf);

/* Whether @file has the section @name, maybe in the old compressed form .zdebug_*. */
bool dwarf_section_exists(const struct elf_file *file, const char *name);
