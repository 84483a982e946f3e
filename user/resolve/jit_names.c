// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/table.h"
#include "resolve/jit_names.h"
#include "resolve/ranges.h"

struct jit_names {
	struct record_jit_symbol *symbols; /* as written, which for one process is oldest first */
	GPtrArray *all_ranges;
	struct table ranges_by_pid; /* the ranges' values are indexes of symbols */
	GStringChunk *strings;
};

static void ranges_free(void *ranges)
{
	ranges_deinit(ranges);
	g_free(ranges);
}

static struct ranges *ranges_of(const struct jit_names *names, u32 pid)
{
	return (struct ranges *)(uintptr_t)table_get(&names->ranges_by_pid, pid);
}

static void symbol_add(struct jit_names *names, const struct record_jit_symbol *symbol, u64 index)
{
	struct ranges *ranges = ranges_of(names, symbol->pid);

	if (!ranges) {
		ranges = g_new0(struct ranges, 1);
		g_ptr_array_add(names->all_ranges, ranges);
		table_put(&names->ranges_by_pid, symbol->pid, (uintptr_t)ranges);
	}
	names->symbols[index] = *symbol;
	names->symbols[index].name = g_string_chunk_insert_const(names->strings, symbol->name);
	ranges_add(ranges, symbol->addr, symbol->addr + symbol->size, index);
}

struct jit_names *jit_names_new(const struct capture_facts *facts)
{
	struct jit_names *names = g_new0(struct jit_names, 1);
	u64 index = 0;

	names->symbols = g_new(struct record_jit_symbol, facts->jit_symbols->len);
	names->all_ranges = g_ptr_array_new_with_free_func(ranges_free);
	names->strings = g_string_chunk_new(16 * KIB);
	array_for_each(const struct record_jit_symbol, symbol, facts->jit_symbols)
		symbol_add(names, symbol, index++);
	pointers_for_each(struct ranges, ranges, names->all_ranges)
		ranges_sort(ranges);
	return names;
}

void jit_names_free(struct jit_names *names)
{
	if (!names)
		return;
	g_free(names->symbols);
	g_ptr_array_unref(names->all_ranges);
	table_deinit(&names->ranges_by_pid);
	g_string_chunk_free(names->strings);
	g_free(names);
}

/* The names of one address, sorted by where they stand to a moment. */
struct candidates {
	const struct record_jit_symbol *settled; /* the last that had surely begun */
	const struct record_jit_symbol *next;	 /* the first of the others */
	const struct record_jit_symbol *maybe;	 /* the last that may have begun */
	bool many_maybe;
};

static void candidate_add(struct candidates *found, const struct record_jit_symbol *symbol,
			  u64 time_ns)
{
	if (symbol->time_ns <= time_ns) {
		if (!found->settled || symbol->time_ns > found->settled->time_ns ||
		    (symbol->time_ns == found->settled->time_ns && symbol > found->settled))
			found->settled = symbol;
		return;
	}
	if (!found->next || symbol < found->next)
		found->next = symbol;
	if (symbol->time_ns - time_ns <= symbol->doubt_ns) {
		found->many_maybe |= found->maybe && found->maybe->name != symbol->name;
		found->maybe = symbol;
	}
}

const char *jit_names_find(struct jit_names *names, const struct process *process, u64 addr,
			   u64 time_ns)
{
	const struct ranges *ranges = process ? ranges_of(names, process->pid) : NULL;
	struct candidates found = {};
	g_autofree char *either = NULL;

	if (!ranges)
		return NULL;
	ranges_for_each(range, ranges, addr) {
		const struct record_jit_symbol *symbol = &names->symbols[range->value];

		if (symbol->start_ns == process->start_ns &&
		    symbol->exec_count == process->exec_count)
			candidate_add(&found, symbol, time_ns);
	}
	if (found.many_maybe)
		return NULL;
	/* Code may start to run before its name is written, as when the JIT buffers its output. */
	if (!found.settled)
		return found.next && !(found.next->flags & JIT_TIME_IS_EXACT) ? found.next->name :
										NULL;
	if (!found.maybe || found.maybe->name == found.settled->name)
		return found.settled->name;
	either = g_strconcat(found.settled->name, " or ", found.maybe->name, NULL);
	return g_string_chunk_insert_const(names->strings, either);
}
