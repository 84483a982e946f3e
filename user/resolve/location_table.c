// SPDX-License-Identifier: GPL-2.0-only
#include "capture/types/sample.h"
#include "resolve/location_table.h"
#include "runtime/runtime.h"

struct entry {
	struct location_module *module; /* NULL outside binaries */
	u64 addr;
	struct location *location; /* NULL until it is asked for, like the next */
	const struct location *function;
};

static const struct location nameless[] = {
	[LOCATION_ID_NO_MAPPING] = { LOCATION_UNKNOWN, UNNAMED_NO_MAPPING, .module = "[unknown]" },
	[LOCATION_ID_GAP] = { LOCATION_UNKNOWN, UNNAMED_GAP, .module = "[unknown]" },
	[LOCATION_ID_DAMAGED] = { LOCATION_UNKNOWN, UNNAMED_DAMAGED, .module = "[unknown]" },
	[LOCATION_ID_UNWRITTEN] = { LOCATION_UNKNOWN, UNNAMED_UNWRITTEN, .module = "[unknown]" },
	[LOCATION_ID_OVERWRITTEN] = { LOCATION_UNKNOWN, UNNAMED_OVERWRITTEN,
				      .module = "[unknown]" },
	[LOCATION_ID_GUEST] = { LOCATION_GUEST, UNNAMED_GUEST, .module = "[guest]" },
	[LOCATION_ID_NOT_SAMPLED] = { LOCATION_UNKNOWN, UNNAMED_NOT, .module = NOT_SAMPLED_NAME },
	[LOCATION_ID_UNNAMED_KERNEL] = { LOCATION_KERNEL, UNNAMED_NO_KERNEL_SYMBOL,
					 .module = "[kernel]" },
	[LOCATION_ID_UNKNOWN_CALLERS] = { LOCATION_UNKNOWN, UNNAMED_NOT,
					  .module = "[unknown callers]" },
};

static struct entry *entry_of(const struct location_table *table, u32 id)
{
	return &g_array_index(table->entries, struct entry, id);
}

void location_table_init(struct location_table *table)
{
	table->entries = g_array_new(false, false, sizeof(struct entry));
	table->functions = g_ptr_array_new_with_free_func(g_free);
	table->codes = g_ptr_array_new_with_free_func(g_free);
	table->strings = g_string_chunk_new(64 * KIB);
	function_table_init(&table->kernel_twins);
	for (size_t i = 0; i < G_N_ELEMENTS(nameless); i++) {
		const struct location *model = &nameless[i];
		u32 id = location_table_add_named(table, model->kind, model->module, model->module,
						  0);

		entry_of(table, id)->location->unnamed = model->unnamed;
	}
}

void location_table_deinit(struct location_table *table)
{
	array_for_each(struct entry, entry, table->entries) {
		if (entry->location)
			g_free((void *)entry->location->frames);
		g_free(entry->location);
	}
	g_array_unref(table->entries);
	g_ptr_array_unref(table->functions);
	g_ptr_array_unref(table->codes);
	table_deinit(&table->interpreters);
	g_string_chunk_free(table->strings);
	function_table_deinit(&table->kernel_twins);
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		if (table->runtime_twins[i])
			function_table_deinit(table->runtime_twins[i]);
		g_free(table->runtime_twins[i]);
	}
	spin_finder_deinit(&table->spins);
	table_deinit(&table->pairs);
	table_deinit(&table->eithers);
}

const char *location_table_intern(struct location_table *table, const char *text)
{
	return text ? g_string_chunk_insert_const(table->strings, text) : NULL;
}

static void interpreter_note(struct location_table *table, const struct entry *added)
{
	const struct elf_symbol *symbol = binary_symbol(added->module->binary, added->addr);

	if (symbol &&
	    g_str_equal(symbol->name, runtimes[added->module->interpreter]->interpreter_function))
		table_put(&table->interpreters, table->entries->len, added->module->interpreter);
}

u32 location_table_add_in_binary(struct location_table *table, struct location_module *module,
				 u64 addr)
{
	struct entry entry = { .module = module, .addr = addr };

	if (module->interpreter)
		interpreter_note(table, &entry);
	g_array_append_val(table->entries, entry);
	return table->entries->len - 1;
}

u32 location_table_add_named(struct location_table *table, enum location_kind kind,
			     const char *module, const char *function, u64 addr)
{
	struct entry entry = { .location = g_new(struct location, 1) };

	module = location_table_intern(table, module);
	*entry.location = (struct location){
		.kind = kind,
		.function = location_table_intern(table, function),
		.module = module,
		.path = module,
		.addr = addr,
	};
	g_array_append_val(table->entries, entry);
	return table->entries->len - 1;
}

static struct blob blob_keep(struct location_table *table, struct blob blob)
{
	if (blob.size)
		blob.bytes =
			g_string_chunk_insert_len(table->strings, blob.bytes, (gssize)blob.size);
	return blob;
}

struct generated_code *location_table_keep_code(struct location_table *table,
						struct generated_code code)
{
	code.number = table->codes->len + 1;
	code.bytes = blob_keep(table, code.bytes);
	code.lines = blob_keep(table, code.lines);
	g_ptr_array_add(table->codes, g_memdup2(&code, sizeof(code)));
	return table->codes->pdata[code.number - 1];
}

u32 location_table_unnamed_jit(struct location_table *table, enum runtime_id runtime,
			       enum unnamed_cause cause)
{
	u32 *id = &table->unnamed_jit[runtime][cause];
	struct location *location;

	if (*id)
		return *id;
	*id = location_table_add_named(table, LOCATION_JIT, "[jit]", "[jit]", 0);
	location = entry_of(table, *id)->location;
	location->unnamed = cause;
	location->runtime = runtime;
	return *id;
}

static const struct function_identity *runtime_twin_get(struct location_table *table,
							enum runtime_id runtime, const char *name,
							const char *file, u32 line)
{
	struct function_table **twins = &table->runtime_twins[runtime];
	/* A script may have any number of functions of one name, each on its own line. */
	g_autofree char *place = line ? g_strdup_printf("%s:%u", file, line) : NULL;
	const struct function_identity *identity;

	if (!*twins) {
		*twins = g_new(struct function_table, 1);
		function_table_init(*twins);
	}
	table->name_changes -= (*twins)->change_count;
	identity = function_table_get(*twins, name, (struct function_origin){ place ?: file });
	table->name_changes += (*twins)->change_count;
	return identity;
}

u32 location_table_add_in_runtime(struct location_table *table, const struct runtime_place *place)
{
	enum runtime_id runtime = place->runtime < RUNTIME_COUNT ? place->runtime : RUNTIME_NONE;
	u32 id = location_table_add_named(table, place->kind, runtimes[runtime]->module,
					  place->lines[place->count - 1].function, place->addr);
	struct location_frame *frames = g_new(struct location_frame, place->count);
	struct location *location = entry_of(table, id)->location;

	for (u32 i = 0; i < place->count; i++) {
		const struct jit_line *line = &place->lines[i];
		bool is_defined = i + 1 == place->count && place->defining_file;

		frames[i] = (struct location_frame){
			.function = location_table_intern(table, line->function),
			.file = *line->file ? location_table_intern(table, line->file) : NULL,
			.line = line->line,
		};
		if (runtime)
			frames[i].identity =
				runtime_twin_get(table, runtime, line->function,
						 is_defined ? place->defining_file : frames[i].file,
						 is_defined ? place->defining_line : 0);
	}
	if (!g_strcmp0(location->function, runtimes[runtime]->interpreter_function))
		table_put(&table->interpreters, id, runtime);
	location->runtime = runtime;
	location->tier = *place->tier ? location_table_intern(table, place->tier) : NULL;
	location->code = place->code;
	location->claimant = place->claimant;
	location->twin = frames[place->count - 1].identity;
	location->frames = frames;
	location->frame_count = place->count;
	return id;
}

static const struct function_identity *kernel_twin_get(struct location_table *table,
						       const char *name, u32 number)
{
	g_autofree char *file = g_strdup_printf("#%u", number);

	/* Enter the first function of that name too, whether or not it has samples. */
	function_table_get(&table->kernel_twins, name,
			   (struct function_origin){ .is_external = true });
	return function_table_get(&table->kernel_twins, name, (struct function_origin){ file });
}

u32 location_table_add_in_kernel(struct location_table *table,
				 const struct record_kernel_symbol *symbol, u64 addr)
{
	g_autofree char *module =
		g_strdup_printf("[%s]", *symbol->module ? symbol->module : "kernel");
	u32 id = location_table_add_named(table, LOCATION_KERNEL, module,
					  *symbol->name ? symbol->name : module, addr);
	struct location *location = entry_of(table, id)->location;

	if (!*symbol->name) {
		location->unnamed = UNNAMED_NO_KERNEL_SYMBOL;
		return id;
	}
	location->symbol_addr = symbol->addr;
	if (symbol->twin)
		location->twin = kernel_twin_get(table, symbol->name, symbol->twin);
	return id;
}

static bool is_found(const struct location_module *module)
{
	return module && binary_state(module->binary) == BINARY_FOUND;
}

struct location_module *location_table_code(const struct location_table *table, u32 id,
					    u64 *elf_addr)
{
	const struct entry *entry = entry_of(table, id);

	*elf_addr = entry->addr;
	return is_found(entry->module) ? entry->module : NULL;
}

bool location_table_split_either(const struct location_table *table, u32 *rest, u32 *one)
{
	u64 pair = table_get(&table->pairs, *rest);

	if (pair) {
		*rest = (u32)(pair >> 32);
		*one = (u32)pair - 1;
	}
	return pair;
}

static bool either_holds(const struct location_table *table, u32 id, u32 member)
{
	for (u32 one; location_table_split_either(table, &id, &one);)
		if (one == member)
			return true;
	return id == member;
}

u32 location_table_add_either(struct location_table *table, u32 first, u32 second)
{
	const struct entry entry = *entry_of(table, first);
	u64 pair = (u64)first << 32 | (second + 1);

	if (either_holds(table, first, second))
		return first;
	if (!table_get(&table->eithers, pair)) {
		u32 id = location_table_add_in_binary(table, entry.module, entry.addr);

		table_put(&table->pairs, id, pair);
		table_put(&table->eithers, pair, (u64)id + 1);
	}
	return (u32)table_get(&table->eithers, pair) - 1;
}

bool location_table_is_either(const struct location_table *table, u32 id)
{
	return table_get(&table->pairs, id);
}

static const struct elf_symbol *symbol_of(const struct entry *entry)
{
	return is_found(entry->module) ? binary_symbol(entry->module->binary, entry->addr) : NULL;
}

static void name_changes_count(struct location_table *table, struct location_module *module)
{
	table->name_changes += binary_name_changes(module->binary) - module->name_changes;
	module->name_changes = binary_name_changes(module->binary);
}

static struct spin_mark spin_of(struct location_table *table, const struct entry *entry,
				const struct elf_symbol *symbol)
{
	return is_found(entry->module) ?
		       spin_find(&table->spins, entry->module->binary, symbol, entry->addr) :
		       (struct spin_mark){};
}

static struct location *location_new(struct location_table *table, struct location_module *module,
				     const struct elf_symbol *symbol, u64 addr,
				     struct spin_mark spin)
{
	struct location *location = g_new(struct location, 1);
	g_autofree char *name = NULL;

	*location = (struct location){
		.kind = LOCATION_BINARY,
		.spin = spin,
		.module = module->name,
		.path = module->path,
		.file_id = &module->id,
		.addr = addr,
	};
	if (spin.kind) {
		name = spin_name(spin, symbol);
	} else if (symbol) {
		location->twin = binary_twin(module->binary, symbol);
		name_changes_count(table, module);
	} else {
		name = g_strdup_printf("%s+0x%" PRIx64, module->name, addr);
		location->unnamed = is_found(module) ? UNNAMED_NO_SYMBOL : UNNAMED_NO_BINARY;
	}
	location->function = location_table_intern(table, name ?: symbol->name);
	return location;
}

static void name_source(struct location_table *table, struct location_module *module,
			struct location *location)
{
	static const struct source_frame unknown = { 0 };
	const struct source_frame *source = &unknown;
	const struct function_identity *identity = location->twin;
	struct location_frame *frames;
	size_t count = 1;

	if (is_found(module)) {
		const struct elf_symbol *symbol = binary_symbol(module->binary, location->addr);

		identity = symbol ? binary_function(module->binary, symbol) : NULL;
		source = binary_source(module->binary, location->addr, &count);
	}
	/* Spinning has one name, whatever was inlined into the loop. */
	if (location->spin.kind) {
		identity = NULL;
		source += count - 1;
		count = 1;
	}
	frames = g_new(struct location_frame, count);
	for (size_t i = 0; i < count; i++) {
		bool is_inlined = i + 1 < count && source[i].function;

		frames[i] = (struct location_frame){
			.function = is_inlined ? location_table_intern(table, source[i].function) :
						 location->function,
			.file = location_table_intern(table, source[i].file),
			.line = source[i].line,
			.identity = is_inlined ?
					    binary_inlined_function(module->binary, &source[i]) :
					    identity,
		};
	}
	if (module)
		name_changes_count(table, module);
	location->frames = frames;
	location->frame_count = (u32)count;
}

/* Keeps the outer frames of @location that @other has too, and the lines that are the same. */
static void frames_intersect(struct location *location, const struct location *other)
{
	struct location_frame *frames = (struct location_frame *)location->frames;
	u32 count = location->frame_count, shared = 0;

	for (; shared < MIN(count, other->frame_count); shared++) {
		const struct location_frame *theirs =
			&other->frames[other->frame_count - 1 - shared];
		struct location_frame *ours = &frames[count - 1 - shared];

		if (shared &&
		    (ours->function != theirs->function || ours->identity != theirs->identity))
			break;
		if (ours->file != theirs->file || ours->line != theirs->line)
			*ours = (struct location_frame){ ours->function,
							 .identity = ours->identity };
	}
	memmove(frames, frames + count - shared, shared * sizeof(*frames));
	location->frame_count = shared;
}

static void name_either(struct location_table *table, u32 id, struct location *location)
{
	for (u32 one; location_table_split_either(table, &id, &one);)
		frames_intersect(location, location_table_get(table, one, DETAIL_SOURCE));
}

const struct location *location_table_get(struct location_table *table, u32 id,
					  enum location_detail detail)
{
	struct entry *entry = entry_of(table, id);

	if (!entry->location) {
		const struct elf_symbol *symbol = symbol_of(entry);

		entry->location = location_new(table, entry->module, symbol, entry->addr,
					       spin_of(table, entry, symbol));
	}
	if (detail == DETAIL_SOURCE && !entry->location->frames) {
		name_source(table, entry->module, entry->location);
		name_either(table, id, entry->location);
	}
	return entry->location;
}

static const struct location *function_find(struct location_table *table, u32 id)
{
	const struct entry *entry = entry_of(table, id);
	struct location_module *module = entry->module;
	const struct elf_symbol *symbol = symbol_of(entry);
	struct spin_mark spin = spin_of(table, entry, symbol);
	u64 addr = entry->addr, key;
	struct location *function;

	if (!is_found(module) || spin.kind)
		return location_table_get(table, id, DETAIL_FUNCTION);
	addr = symbol ? symbol->addr : binary_function_addr(module->binary, addr);
	key = symbol ? (uintptr_t)symbol : ~addr;
	function = (struct location *)(uintptr_t)table_get(&module->functions, key);
	if (!function) {
		function = location_new(table, module, symbol, addr, spin);
		g_ptr_array_add(table->functions, function);
		table_put(&module->functions, key, (uintptr_t)function);
	}
	return function;
}

const struct location *location_table_function(struct location_table *table, u32 id)
{
	struct entry *entry = entry_of(table, id);

	if (!entry->function)
		entry->function = function_find(table, id);
	return entry->function;
}

bool location_table_has_source(const struct location_table *table, u32 id)
{
	const struct entry *entry = entry_of(table, id);

	if (!entry->module)
		return entry->location->frame_count > 1 ||
		       (entry->location->frames && entry->location->frames[0].file);
	return is_found(entry->module) && binary_has_source(entry->module->binary, entry->addr);
}
