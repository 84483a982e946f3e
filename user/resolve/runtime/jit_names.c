// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "capture/types/jit_repeats.h"
#include "resolve/cover_tree.h"
#include "resolve/runtime/jit_names.h"

/* A name may hold up to uncertainty_ns before its time, so this many later ones are checked. */
#define MAX_LATER_NAMES 64

/* The names of one process, from one exec to the next: those from its logs, or from its runtime. */
struct owner {
	const struct record_jit_symbol *first;
	u64 longest_uncertainty_ns;
	struct cover_tree tree; /* its values count from @first */
};

struct jit_names {
	GArray *symbols; /* by owner, then oldest first, then as written */
	GArray *owners;
	GStringChunk *strings;
	bool lacks_oldest;
};

static int identity_compare(const struct record_jit_symbol *a, const struct record_jit_symbol *b)
{
	int order = COMPARE(a->pid, b->pid) ?: COMPARE(a->start_ns, b->start_ns);

	return order ?: COMPARE(a->exec_count, b->exec_count) ?: COMPARE(!a->runtime, !b->runtime);
}

static int symbol_compare(const void *left, const void *right)
{
	const struct record_jit_symbol *a = left, *b = right;

	return identity_compare(a, b) ?: COMPARE(a->time_ns, b->time_ns);
}

static int owner_compare(const void *symbol, const void *owner)
{
	return identity_compare(symbol, ((const struct owner *)owner)->first);
}

/* Adds the owner of the symbol at @index, and returns how many symbols it has. */
static u32 owner_add(struct jit_names *names, u32 index)
{
	struct owner owner = { &g_array_index(names->symbols, struct record_jit_symbol, index) };
	struct ranges ranges = {};
	u32 count = 0;

	for (; index + count < names->symbols->len; count++) {
		const struct record_jit_symbol *symbol = &owner.first[count];

		if (identity_compare(symbol, owner.first))
			break;
		owner.longest_uncertainty_ns =
			MAX(owner.longest_uncertainty_ns, symbol->uncertainty_ns);
		ranges_add(&ranges, symbol->addr, symbol->addr + symbol->size, count);
	}
	cover_tree_init(&owner.tree, &ranges);
	ranges_deinit(&ranges);
	g_array_append_val(names->owners, owner);
	return count;
}

/* Takes over @all. */
static GArray *repeats_drop(GArray *all)
{
	g_autoptr(GHashTable) exact = jit_repeats_new();
	GArray *kept = g_array_new(FALSE, FALSE, sizeof(struct record_jit_symbol));

	array_for_each(struct record_jit_symbol, symbol, all)
		jit_repeats_note(exact, symbol);
	array_for_each(struct record_jit_symbol, symbol, all)
		if (!jit_repeats_have(exact, symbol))
			g_array_append_val(kept, *symbol);
	g_array_unref(all);
	return kept;
}

struct jit_names *jit_names_new(const struct capture_facts *facts)
{
	struct jit_names *names = g_new0(struct jit_names, 1);

	names->symbols = g_array_copy(facts->jit_symbols);
	names->owners = g_array_new(FALSE, FALSE, sizeof(struct owner));
	names->strings = g_string_chunk_new(16 * KIB);
	names->lacks_oldest = facts->wrapping.has_dropped_names;
	array_for_each(struct record_jit_symbol, symbol, names->symbols)
		symbol->name = g_string_chunk_insert_const(names->strings, symbol->name);
	/* A line whose twin has gone would outlast the later lines that still have theirs. */
	if (!names->lacks_oldest)
		names->symbols = repeats_drop(names->symbols);
	/* GLib's sort is stable. */
	g_array_sort(names->symbols, symbol_compare);
	for (u32 index = 0; index < names->symbols->len;)
		index += owner_add(names, index);
	return names;
}

void jit_names_free(struct jit_names *names)
{
	array_for_each(struct owner, owner, names->owners)
		cover_tree_deinit(&owner->tree);
	g_array_unref(names->owners);
	g_array_unref(names->symbols);
	g_string_chunk_free(names->strings);
	g_free(names);
}

/* The names of one address that could hold at a sample's time. */
struct candidates {
	const struct record_jit_symbol *settled; /* the last that had surely begun */
	const struct record_jit_symbol *next;	 /* the first of the others */
	const struct record_jit_symbol *maybe;	 /* one that may have begun */
	bool many_maybe;
	size_t count; /* at any time */
};

static size_t settled_count(const struct owner *owner, const u32 *list, size_t count, u64 time_ns)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (owner->first[list[middle]].time_ns <= time_ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void candidates_add(struct candidates *found, const struct owner *owner, size_t node,
			   u64 time_ns)
{
	size_t count;
	const u32 *list = cover_tree_list(&owner->tree, node, &count);
	size_t settled = settled_count(owner, list, count, time_ns);

	found->count += count;
	if (settled && (!found->settled || &owner->first[list[settled - 1]] > found->settled))
		found->settled = &owner->first[list[settled - 1]];
	for (size_t i = settled; i < MIN(count, settled + MAX_LATER_NAMES); i++) {
		const struct record_jit_symbol *symbol = &owner->first[list[i]];

		if (!found->next || symbol < found->next)
			found->next = symbol;
		if (symbol->time_ns - time_ns > owner->longest_uncertainty_ns)
			break;
		if (symbol->time_ns - time_ns <= symbol->uncertainty_ns) {
			found->many_maybe |= found->maybe && found->maybe->name != symbol->name;
			found->maybe = symbol;
		}
	}
}

static const struct owner *owner_find(const struct jit_names *names, const struct process *process,
				      bool is_read)
{
	struct record_jit_symbol key;

	if (!process || !names->owners->len)
		return NULL;
	key.pid = process->pid;
	key.start_ns = process->start_ns;
	key.exec_count = process->exec_count;
	key.runtime = is_read;
	return bsearch(&key, names->owners->data, names->owners->len, sizeof(struct owner),
		       owner_compare);
}

bool jit_names_know(const struct jit_names *names, const struct process *process)
{
	return owner_find(names, process, false);
}

static const struct record_jit_symbol *symbol_choose(const struct jit_names *names,
						     const struct candidates *found)
{
	if (found->many_maybe)
		return NULL;
	/* Code may start to run before its name is written, as when the JIT buffers its output. */
	if (!found->settled && found->next && !names->lacks_oldest &&
	    !(found->next->flags & JIT_TIME_IS_EXACT))
		return found->next;
	return found->settled;
}

static struct jit_match owner_search(struct jit_names *names, const struct owner *owner, u64 addr,
				     u64 time_ns)
{
	struct candidates found = {};
	struct jit_match match = {};
	g_autofree char *either = NULL;

	if (!owner)
		return match;
	cover_tree_for_each(node, &owner->tree, addr)
		candidates_add(&found, owner, node, time_ns);
	match.symbol = symbol_choose(names, &found);
	if (!match.symbol)
		return match;
	match.name = match.symbol->name;
	match.number =
		(u32)(match.symbol - (struct record_jit_symbol *)(void *)names->symbols->data);
	match.is_only = found.count == 1 && !names->lacks_oldest &&
			!(match.symbol->flags & JIT_TIME_IS_EXACT);
	if (found.settled && found.maybe && found.maybe->name != match.name) {
		either = g_strconcat(match.name, " or ", found.maybe->name, NULL);
		match.name = g_string_chunk_insert_const(names->strings, either);
	}
	return match;
}

struct jit_match jit_names_find(struct jit_names *names, const struct process *process, u64 addr,
				u64 time_ns)
{
	struct jit_match read =
		owner_search(names, owner_find(names, process, true), addr, time_ns);

	return read.name ? read :
			   owner_search(names, owner_find(names, process, false), addr, time_ns);
}
