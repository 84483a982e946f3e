// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/runtime/jit_locations.h"
#include "runtime/runtime.h"

#define RECENT_BITS 13
#define MAX_CODE_SIZE MIB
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
	const struct jit_code *code;
	u16 elf_machine;
	bool has_dropped_names;
	struct table codes;    /* by a symbol's number: its struct generated_code, or &no_code */
	struct table by_name;  /* the location + 1, where the name is all that is known */
	struct table by_place; /* the same, by the symbol's number << 32 | the offset in it */
	struct table runtimes; /* by a process's stamp: its runtime + 1 */
	struct recent_addr *recent;
};

static struct generated_code no_code;

struct jit_locations *jit_locations_new(const struct capture_facts *facts,
					const struct jit_code *code, struct location_table *table)
{
	struct jit_locations *locations = g_new0(struct jit_locations, 1);

	locations->table = table;
	locations->code = code;
	locations->elf_machine = (u16)facts->machine.elf_machine;
	locations->has_dropped_names = facts->wrapping.has_dropped_names;
	locations->names = jit_names_new(facts);
	return locations;
}

void jit_locations_free(struct jit_locations *locations)
{
	jit_names_free(locations->names);
	table_deinit(&locations->codes);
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
	u64 known = table_get(&locations->runtimes, process->space.stamp);

	if (!known) {
		known = runtime_search(process) + 1;
		table_put(&locations->runtimes, process->space.stamp, known);
	}
	return known - 1;
}

/* Where no row says so, the function is still in the file that its other rows have. */
static const char *file_of(struct cursor table)
{
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	u32 count = jit_lines_first(table, lines);

	return count ? lines[count - 1].file : "";
}

/* Where an address is, and when. */
struct jit_query {
	const struct process *process;
	u64 addr;
	u64 time_ns;
	struct jit_match match;
};

/* Bytes that were read once its address had another name are those of later code. */
static bool is_named_alike(struct jit_locations *locations, const struct jit_query *query,
			   u64 time_ns)
{
	const struct record_jit_symbol *symbol = query->match.symbol;
	struct jit_match then;

	if (time_ns <= query->time_ns)
		return true;
	then = jit_names_find(locations->names, query->process, query->addr, time_ns);
	return then.name == symbol->name && then.symbol->addr == symbol->addr &&
	       then.symbol->size == symbol->size;
}

/*
 * Bytes that were read before a name and its samples may be those of earlier code. But samples come
 * in no order, and a name may be written long after its code began to run.
 */
static struct generated_code *code_make(struct jit_locations *locations,
					const struct jit_query *query)
{
	const struct record_jit_symbol *symbol = query->match.symbol;
	size_t size = MIN(symbol->size, MAX_CODE_SIZE);
	u64 named_ns = symbol->time_ns - MIN(symbol->time_ns, symbol->uncertainty_ns);
	g_autofree u8 *bytes = g_malloc(size);
	struct generated_code code = { 0, locations->elf_machine, symbol->addr, symbol->size,
				       .lines = symbol->lines };
	struct code_copy copy =
		jit_code_read(locations->code, query->process, symbol->addr, query->time_ns,
			      MIN(query->time_ns, named_ns), bytes, size);

	if (copy.size < size && !(symbol->flags & JIT_TIME_IS_EXACT)) {
		copy = jit_code_read(locations->code, query->process, symbol->addr, query->time_ns,
				     0, bytes, size);
		code.doubt_ns = copy.size == symbol->size ? copy.oldest_ns : 0;
	}
	if (copy.size == symbol->size && is_named_alike(locations, query, copy.newest_ns))
		code.bytes = (struct blob){ bytes, size };
	return code.bytes.size || code.lines.size ?
		       location_table_keep_code(locations->table, code) :
		       &no_code;
}

static const struct generated_code *code_get(struct jit_locations *locations,
					     const struct jit_query *query)
{
	struct generated_code *code;

	if (query->match.name != query->match.symbol->name)
		return NULL;
	code = (void *)(uintptr_t)table_get(&locations->codes, query->match.number);
	if (!code) {
		code = code_make(locations, query);
		table_put(&locations->codes, query->match.number, (uintptr_t)code);
	}
	if (query->time_ns <= code->doubt_ns)
		code->doubt_ns = 0;
	return code == &no_code ? NULL : code;
}

static u32 location_make(struct jit_locations *locations, const struct jit_query *query,
			 const struct generated_code *code)
{
	const struct record_jit_symbol *symbol = query->match.symbol;
	struct cursor table =
		code ? cursor_over(code->lines.bytes, code->lines.size) : (struct cursor){};
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	struct runtime_place place = {
		LOCATION_JIT, symbol->runtime, symbol->tier, lines, 0, query->addr,
		code,	      symbol->claimant
	};
	struct logged_name name = {};
	u32 location = NAMES_NOTHING;

	if (!symbol->runtime && query->match.name == symbol->name)
		place.runtime = logged_name_parse(symbol->name, &name);
	else
		name.function = g_strdup(query->match.name);
	place.tier = name.tier ?: place.tier;
	place.count = jit_lines_find(table, query->addr - symbol->addr, lines);
	if (!place.count)
		lines[place.count++] = (struct jit_line){ "", name.file ?: file_of(table), 0 };
	lines[place.count - 1].function = name.function;
	place.defining_file = name.file;
	place.defining_line = name.line;
	if (name.function)
		location = location_table_add_in_runtime(locations->table, &place);
	logged_name_deinit(&name);
	return location;
}

static u32 location_get(struct jit_locations *locations, const struct jit_query *query,
			const struct generated_code *code)
{
	const struct jit_match *match = &query->match;
	bool is_own = code || (match->symbol->runtime && match->name == match->symbol->name);
	struct table *known = is_own ? &locations->by_place : &locations->by_name;
	u64 key = is_own ? (u64)match->number << 32 |
				   (code ? (u32)(query->addr - match->symbol->addr) : 0) :
			   (uintptr_t)match->name ^ (u64)match->symbol->claimant << 48;
	u64 location = table_get(known, key);

	if (!location) {
		location = (u64)location_make(locations, query, code) + 1;
		table_put(known, key, location);
	}
	return (u32)(location - 1);
}

static enum unnamed_cause cause_of(const struct jit_locations *locations,
				   const struct jit_query *query)
{
	bool has_others;

	if (query->match.name)
		return UNNAMED_NO_JIT_SYMBOL;
	has_others = jit_names_know(locations->names, query->process);
	if (locations->has_dropped_names)
		return has_others ? UNNAMED_DROPPED_JIT : UNNAMED_MAYBE_DROPPED_JIT;
	return has_others ? UNNAMED_UNLISTED_JIT : UNNAMED_NO_JIT_SYMBOL;
}

bool jit_locations_find(struct jit_locations *locations, const struct process *process, u64 addr,
			u64 time_ns, u32 *location)
{
	const struct generated_code *code;
	struct recent_addr *recent;
	struct jit_query query;

	locations->recent = locations->recent ?: g_new0(struct recent_addr, 1 << RECENT_BITS);
	recent = &locations->recent[hash_u64(addr) >> (64 - RECENT_BITS)];
	if (recent->serial == process->serial && recent->addr == addr) {
		*location = recent->location;
		return true;
	}
	query = (struct jit_query){ process, addr, time_ns,
				    jit_names_find(locations->names, process, addr, time_ns) };
	code = query.match.name ? code_get(locations, &query) : NULL;
	*location = query.match.name ? location_get(locations, &query, code) : NAMES_NOTHING;
	if (*location == NAMES_NOTHING) {
		*location =
			location_table_unnamed_jit(locations->table, runtime_of(locations, process),
						   cause_of(locations, &query));
		return false;
	}
	if (query.match.is_only && !(code && code->doubt_ns))
		*recent = (struct recent_addr){ process->serial, addr, *location };
	return true;
}
