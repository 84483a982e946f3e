/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the unwind rule for an address in one binary: stated, derived, or that of an idiom. */
#pragma once

#include "base/ranges.h"
#include "unwind/pc_lookup.h"

/* A binary, as its owner presents it. All that this points to must outlive the unwind_info. */
struct unwind_source {
	Elf *elf;
	const struct ranges *present; /* the file offsets that an outline has; empty for all */
	void *context;
	/* Asked only where .eh_frame has no rule. NULL if .debug_frame is no use there either. */
	Dwarf_CFI *(*debug_frame)(void *context, u64 elf_addr);
	/* The extent of the function that holds @elf_addr, if calls enter it at its start. */
	bool (*find_function)(void *context, u64 elf_addr, u64 *start_addr, u64 *end_addr);
};

struct unwind_info;

/* NULL for a machine that blip cannot unwind. */
struct unwind_info *unwind_info_new(const struct unwind_source *source);
void unwind_info_free(struct unwind_info *info);
const struct isa *unwind_info_isa(const struct unwind_info *info);

/* Caches nothing. The rule lives no longer than @info. */
void unwind_info_find(struct unwind_info *info, u64 elf_pc, enum pc_kind kind,
		      struct frame_rule *rule);
/*
 * Whether @rule, which was found for the byte at @elf_addr, is the same all around it, for return
 * addresses and interrupted instructions alike. If so, sets the bounds of those bytes.
 */
bool unwind_info_row(struct unwind_info *info, u64 elf_addr, const struct frame_rule *rule,
		     u64 *start_addr, u64 *end_addr);
enum call_kind unwind_info_call_before(struct unwind_info *info, u64 elf_addr);
/* False if the binary lacks the bytes, or they are no known instruction. */
bool unwind_info_decode(struct unwind_info *info, u64 elf_addr, struct instruction *instruction);
