/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds, on first use, what stripping may have taken from a binary: symbols, DWARF and rules. */
#pragma once

#include "resolve/dwarf/debug_info.h"
#include "resolve/dwarf/dwarf_file.h"

/* Set @owner to start. Without a finder, no other file is sought. */
struct debug_parts {
	struct debug_owner owner;

	bool sought_debug_file;
	struct elf_file *debug_file;
	struct elf_file *symbol_file; /* has the symbols that were stripped */
	bool sought_debug_info;
	struct debug_info *debug_info;
	bool sought_frame_rules;
	struct dwarf_file frame_rules;
};

void debug_parts_deinit(struct debug_parts *parts);

/* The rules of .debug_frame, or NULL. */
Dwarf_CFI *debug_parts_frame_rules(struct debug_parts *parts);
/* Whether the binary leaves it open that it has such rules. */
bool debug_parts_may_have_frame_rules(const struct debug_parts *parts);
/* The file with the symbols that were stripped, or NULL. Call it once. */
const struct elf_file *debug_parts_symbols(struct debug_parts *parts);
/* NULL without DWARF. */
struct debug_info *debug_parts_info(struct debug_parts *parts);
