/* SPDX-License-Identifier: GPL-2.0-only */
/* Indexes the functions and inlined calls of one unit by address. */
#pragma once

#include "resolve/dwarf/split_unit.h"

#define NO_SCOPE UINT32_MAX

/* A function's code, or a call that was inlined into another scope. */
struct dwarf_scope {
	void *die_addr;
	u32 caller;		       /* NO_SCOPE for a function */
	struct definition *definition; /* for debug_info.c to fill */
};

struct scopes {
	GArray *items; /* callers come first */
	struct ranges ranges;
};

/* What limits the scopes of all units of one binary. */
struct scope_bounds {
	u64 code_addr;	 /* code below it was discarded by the linker */
	u64 ranges_left; /* to read, since any number of entries can name one long list */
};

/* @split is NULL unless @root is its root. */
void scopes_init(struct scopes *scopes, Dwarf_Die *root, const struct split_unit *split,
		 struct scope_bounds *bounds);
void scopes_deinit(struct scopes *scopes);

/* The innermost scope at @elf_addr, or NULL. */
struct dwarf_scope *scopes_find(const struct scopes *scopes, u64 elf_addr);

/* Adds the addresses of @die that are within @bounds. False if it has none. */
bool die_ranges_add(Dwarf_Die *die, const struct split_unit *split, struct scope_bounds *bounds,
		    struct ranges *ranges, u64 value);
