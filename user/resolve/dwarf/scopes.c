// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "resolve/dwarf/scopes.h"

#define NESTING_LIMIT 1024

struct walk {
	struct scopes *scopes;
	const struct split_unit *split;
	struct scope_bounds *bounds;
	const void *last_addr; /* of the last entry visited; damaged ones can lead back */
	unsigned int depth;
};

bool die_ranges_add(Dwarf_Die *die, const struct split_unit *split, struct scope_bounds *bounds,
		    struct ranges *ranges, u64 value)
{
	size_t first = ranges->count, kept = first;
	Dwarf_Addr base, start, end;

	if (!bounds->ranges_left)
		return false;
	if (split) {
		split_unit_ranges(split, die, ranges, value);
	} else {
		for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
			ranges_add(ranges, start, end, value);
	}
	bounds->ranges_left -= MIN(ranges->count - first, bounds->ranges_left);
	for (size_t i = first; i < ranges->count; i++) {
		if (ranges->items[i].addr >= bounds->code_addr &&
		    ranges->items[i].addr < ranges->items[i].end_addr)
			ranges->items[kept++] = ranges->items[i];
	}
	ranges->count = kept;
	return kept > first;
}

/* Returns the new scope's index, or NO_SCOPE if @die has no code. */
static u32 scope_add(struct walk *walk, Dwarf_Die *die, u32 caller)
{
	struct dwarf_scope scope = { .die_addr = die->addr, .caller = caller };
	u32 index = walk->scopes->items->len;

	if (!die_ranges_add(die, walk->split, walk->bounds, &walk->scopes->ranges, index))
		return NO_SCOPE;
	g_array_append_val(walk->scopes->items, scope);
	return index;
}

/* Whether the children of @die can have code. Sets @scope to the one that they are in. */
static bool die_visit(struct walk *walk, Dwarf_Die *die, u32 *scope)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		/* A function without code may still hold a nested one or a lambda with code. */
		if (dwarf_hasattr(die, DW_AT_declaration))
			return false;
		*scope = scope_add(walk, die, NO_SCOPE);
		return true;
	case DW_TAG_inlined_subroutine:
		if (*scope != NO_SCOPE) {
			u32 inlined = scope_add(walk, die, *scope);

			*scope = inlined == NO_SCOPE ? *scope : inlined;
		}
		return true;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static void children_walk(struct walk *walk, Dwarf_Die *parent, u32 parent_scope)
{
	Dwarf_Die die;

	if (walk->depth == NESTING_LIMIT || dwarf_child(parent, &die))
		return;
	walk->depth++;
	do {
		u32 scope = parent_scope;

		if (die.addr <= walk->last_addr)
			break;
		walk->last_addr = die.addr;
		if (die_visit(walk, &die, &scope))
			children_walk(walk, &die, scope);
	} while (!dwarf_siblingof(&die, &die));
	walk->depth--;
}

void scopes_init(struct scopes *scopes, Dwarf_Die *root, const struct split_unit *split,
		 struct scope_bounds *bounds)
{
	struct walk walk = { scopes, split, bounds };

	*scopes = (struct scopes){ .items = g_array_new(FALSE, FALSE, sizeof(struct dwarf_scope)) };
	children_walk(&walk, root, NO_SCOPE);
	ranges_sort(&scopes->ranges);
}

void scopes_deinit(struct scopes *scopes)
{
	g_clear_pointer(&scopes->items, g_array_unref);
	ranges_deinit(&scopes->ranges);
}

struct dwarf_scope *scopes_find(const struct scopes *scopes, u64 elf_addr)
{
	struct dwarf_scope *innermost = NULL;

	ranges_for_each(range, &scopes->ranges, elf_addr) {
		struct dwarf_scope *scope =
			&g_array_index(scopes->items, struct dwarf_scope, range->value);

		if (!innermost || scope > innermost)
			innermost = scope;
	}
	return innermost;
}
