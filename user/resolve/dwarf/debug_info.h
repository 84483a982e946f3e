/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines and inlined calls of one binary, read unit by unit as addresses fall in them. */
#pragma once

#include "resolve/dwarf/source_frame.h"
#include "resolve/locate/binary_files.h"

struct debug_info;

/* @owner and @file, which has the DWARF, must outlive the result. Damage gets a notice. */
struct debug_info *debug_info_new(const struct debug_owner *owner, const struct elf_file *file);
void debug_info_free(struct debug_info *info);

/*
 * Appends the struct source_frame at @elf_addr to @frames, innermost first; none if no unit covers
 * it. The last is the function, which is left for the symbol table to name.
 */
void debug_info_frames(struct debug_info *info, u64 elf_addr, GArray *frames);
/* Appends the origin of each function called @name in the units that use a file @base_name. */
void debug_info_origins(struct debug_info *info, const char *name, const char *base_name,
			GArray *origins);
/* Adds what the units that have been read say of the file @path. */
void debug_info_source_facts(const struct debug_info *info, const char *path,
			     struct source_facts *facts);
