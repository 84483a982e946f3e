// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/runtime/jit_locations.h"
#include "runtime/runtime.h"

#define RECENT_BITS 13
#define NAMES_NOTHING UINT32_MAX

/* An address that has one name at all times. */
struct recent_addr {
	u64 serial; /* of its process; 0 in a free entry */
	u64 addr;
	u32 location;
};

struct jit_locations {
	struct location_table *table;
	struct jit_names *names;
	struct table by_name;  /* the location + 1, where the name is all that is known */
	struct table by_place; /* the same, by the symbol's number << 32 | the offset in it */
	struct table runtimes; /* by a process's stamp: its runtime + 1 */
	struct recent_addr *recent;
};

struct jit_locations *jit_locations_new(const struct capture_facts *facts,
					struct location_table *table)
{
	struct jit_locations *locations = g_new0(struct jit_locations, 1);

	locations->table = table;
	locations->names = jit_names_new(facts);
	return locations;
}

void jit_locations_free(struct jit_locations *locations)
{
	jit_names_free(locations->names);
	table_deinit(&locations->by_name);
	table_deinit(&locations->by_place);
	table_deinit(&locations->runtimes);
	g_free(locations->recent);
	g_free(locations);
}

static enum runtime_id runtime_search(const struct process *process)
{
	/* A JVM or V8 inside Python is the likelier maker of generated code. */
	for (enum runtime_id id = RUNTIME_COUNT - 1; id; id--) {
		if (!runtimes[id]->is_binary || !runtimes[id]->unnamed_remedy)
			continue;
		mappings_for_each(mapping, process->space.current)
			if (runtimes[id]->is_binary(mapping->file->path))
				return id;
	}
	return RUNTIME_NONE;
}

static enum runtime_id runtime_of(struct jit_locations *locations, const struct process *process)
{
	if (!table_get(&locations->runtimes, process->space.stamp))
		table_put(&locations->runtimes, process->space.stamp, runtime_search(process) + 1);
	return table_get(&locations->runtimes, process->space.stamp) - 1;
}

static enum runtime_id name_parse(const char *logged, struct logged_name *name)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes[id]->name_parse && runtimes[id]->name_parse(logged, name))
			return id;
	*name = (struct logged_name){ g_strdup(logged) };
	return RUNTIME_NONE;
}

/* Where no row says so, the function is still in the file that its other rows have. */
static const char *file_of(struct cursor table)
{
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	u32 count = jit_lines_first(table, lines);

	return count ? lines[count - 1].file : "";
}

static u32 location_make(struct jit_locations *locations, const struct record_jit_symbol *symbol,
			 const char *text, u64 addr)
{
	struct cursor table = cursor_over(symbol->lines.bytes, symbol->lines.size);
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	struct runtime_place place = { LOCATION_JIT, symbol->runtime, symbol->tier,
				       lines,	     .addr = addr,    .symbol_addr = symbol->addr };
	struct logged_name name = {};
	u32 location = NAMES_NOTHING;

	if (!symbol->runtime && text == symbol->name)
		place.runtime = name_parse(text, &name);
	else
		name.function = g_strdup(text);
	place.tier = name.tier ?: place.tier;
	place.count = text == symbol->name ? jit_lines_find(table, addr - symbol->addr, lines) : 0;
	if (!place.count)
		lines[place.count++] = (struct jit_line){ .file = name.file ?: file_of(table) };
	lines[place.count - 1].function = name.function;
	place.defining_file = name.file;
	place.defining_line = name.line;
	if (name.function)
		location = location_table_add_in_runtime(locations->table, &place);
	g_free(name.function);
	g_free(name.file);
	g_free(name.tier);
	return location;
}

static u32 location_get(struct jit_locations *locations, struct jit_match match, u64 addr)
{
	const struct record_jit_symbol *symbol = match.symbol;
	bool has_places = match.name == symbol->name && (symbol->lines.size || symbol->runtime);
	struct table *known = has_places ? &locations->by_place : &locations->by_name;
	u64 key = has_places ? (u64)match.number << 32 | (u32)(addr - symbol->addr) :
			       (uintptr_t)match.name;

	if (!table_get(known, key))
		table_put(known, key, (u64)location_make(locations, symbol, match.name, addr) + 1);
	return (u32)(table_get(known, key) - 1);
}

bool jit_locations_find(struct jit_locations *locations, const struct process *process, u64 addr,
			u64 time_ns, u32 *location)
{
	struct recent_addr *recent;
	struct jit_match match;

	locations->recent = locations->recent ?: g_new0(struct recent_addr, 1 << RECENT_BITS);
	recent = &locations->recent[hash_u64(addr) >> (64 - RECENT_BITS)];
	if (recent->serial == process->serial && recent->addr == addr) {
		*location = recent->location;
		return true;
	}
	match = jit_names_find(locations->names, process, addr, time_ns);
	*location = match.name ? location_get(locations, match, addr) : NAMES_NOTHING;
	if (*location == NAMES_NOTHING) {
		*location = location_table_unnamed_jit(
			locations->table, runtime_of(locations, process),
			!match.name && jit_names_know(locations->names, process));
		return false;
	}
	if (match.is_only)
		*recent = (struct recent_addr){ process->serial, addr, *location };
	return true;
}
