// SPDX-License-Identifier: GPL-2.0-only
#include "capture/sample.h"
#include "resolve/location_table.h"

struct entry {
	struct atlas_module *module; /* NULL outside binaries */
	u64 addr;
	struct location *location; /* NULL until it is asked for */
};

static const struct location nameless[] = {
	[ATLAS_NO_MAPPING] = { LOCATION_UNKNOWN, UNNAMED_NO_MAPPING, .module = "[unknown]" },
	[ATLAS_DOUBT] = { LOCATION_UNKNOWN, UNNAMED_DOUBT, .module = "[unknown]" },
	[ATLAS_DAMAGED] = { LOCATION_UNKNOWN, UNNAMED_DAMAGED, .module = "[unknown]" },
	[ATLAS_UNWRITTEN] = { LOCATION_UNKNOWN, UNNAMED_UNWRITTEN, .module = "[unknown]" },
	[ATLAS_OVERWRITTEN] = { LOCATION_UNKNOWN, UNNAMED_OVERWRITTEN, .module = "[unknown]" },
	[ATLAS_GUEST] = { LOCATION_GUEST, UNNAMED_GUEST, .module = "[guest]" },
	[ATLAS_NOT_SAMPLED] = { LOCATION_UNKNOWN, UNNAMED_NOT, .module = NOT_SAMPLED_NAME },
	[ATLAS_UNNAMED_JIT] = { LOCATION_JIT, UNNAMED_NO_JIT_SYMBOL, .module = "[jit]" },
	[ATLAS_UNLISTED_JIT] = { LOCATION_JIT, UNNAMED_UNLISTED_JIT, .module = "[jit]" },
	[ATLAS_UNNAMED_KERNEL] = { LOCATION_KERNEL, UNNAMED_NO_KERNEL_SYMBOL,
				   .module = "[kernel]" },
};

static struct entry *entry_of(const struct atlas *atlas, u32 id)
{
	return &g_array_index(atlas->entries, struct entry, id);
}

void atlas_init(struct atlas *atlas)
{
	atlas->entries = g_array_new(false, false, sizeof(struct entry));
	atlas->functions = g_ptr_array_new_with_free_func(g_free);
	atlas->strings = g_string_chunk_new(64 * KIB);
	function_table_init(&atlas->kernel_twins);
	for (size_t i = 0; i < G_N_ELEMENTS(nameless); i++) {
		const struct location *model = &nameless[i];
		u32 id = atlas_add_named(atlas, model->kind, model->module, model->module, 0);

		entry_of(atlas, id)->location->unnamed = model->unnamed;
	}
}

void atlas_deinit(struct atlas *atlas)
{
	array_for_each(struct entry, entry, atlas->entries) {
		if (entry->location)
			g_free((void *)entry->location->frames);
		g_free(entry->location);
	}
	g_array_unref(atlas->entries);
	g_ptr_array_unref(atlas->functions);
	g_string_chunk_free(atlas->strings);
	function_table_deinit(&atlas->kernel_twins);
}

const char *atlas_intern(struct atlas *atlas, const char *text)
{
	return text ? g_string_chunk_insert_const(atlas->strings, text) : NULL;
}

u32 atlas_add_in_binary(struct atlas *atlas, struct atlas_module *module, u64 addr)
{
	struct entry entry = { .module = module, .addr = addr };

	g_array_append_val(atlas->entries, entry);
	return atlas->entries->len - 1;
}

u32 atlas_add_named(struct atlas *atlas, enum location_kind kind, const char *module,
		    const char *function, u64 addr)
{
	struct entry entry = { .location = g_new(struct location, 1) };

	module = atlas_intern(atlas, module);
	*entry.location = (struct location){
		.kind = kind,
		.function = atlas_intern(atlas, function),
		.module = module,
		.path = module,
		.addr = addr,
	};
	g_array_append_val(atlas->entries, entry);
	return atlas->entries->len - 1;
}

static const struct function *kernel_twin_get(struct atlas *atlas, const char *name, u32 number)
{
	g_autofree char *file = g_strdup_printf("#%u", number);

	/* There is a first, whether or not it has samples. */
	function_table_get(&atlas->kernel_twins, name, (struct origin){ .is_external = true });
	return function_table_get(&atlas->kernel_twins, name, (struct origin){ file });
}

u32 atlas_add_in_kernel(struct atlas *atlas, const char *module,
			const struct record_kernel_symbol *symbol, u64 addr)
{
	u32 id = atlas_add_named(atlas, LOCATION_KERNEL, module, symbol->name, addr);
	struct location *location = entry_of(atlas, id)->location;

	location->symbol_addr = symbol->addr;
	if (symbol->twin)
		location->twin = kernel_twin_get(atlas, symbol->name, symbol->twin);
	return id;
}

u32 atlas_add_in_kernel_module(struct atlas *atlas, const char *module, u64 addr)
{
	u32 id = atlas_add_named(atlas, LOCATION_KERNEL, module, module, addr);

	entry_of(atlas, id)->location->unnamed = UNNAMED_NO_KERNEL_SYMBOL;
	return id;
}

static bool is_found(const struct atlas_module *module)
{
	return module && binary_state(module->binary) == BINARY_FOUND;
}

static const struct symbol *symbol_of(const struct entry *entry)
{
	return is_found(entry->module) ? binary_symbol(entry->module->binary, entry->addr) : NULL;
}

static void label_changes_count(struct atlas *atlas, struct atlas_module *module)
{
	atlas->label_changes += binary_label_changes(module->binary) - module->label_changes;
	module->label_changes = binary_label_changes(module->binary);
}

static struct location *location_new(struct atlas *atlas, struct atlas_module *module,
				     const struct symbol *symbol, u64 addr)
{
	struct location *location = g_new(struct location, 1);
	g_autofree char *offset = NULL;

	*location = (struct location){
		.kind = LOCATION_BINARY,
		.module = module->name,
		.path = module->path,
		.file_id = &module->id,
		.addr = addr,
	};
	if (symbol) {
		location->twin = binary_twin(module->binary, symbol);
		label_changes_count(atlas, module);
	} else {
		offset = g_strdup_printf("%s+0x%" PRIx64, module->name, addr);
		location->unnamed = is_found(module) ? UNNAMED_NO_SYMBOL : UNNAMED_NO_BINARY;
	}
	location->function = atlas_intern(atlas, symbol ? symbol->name : offset);
	return location;
}

static void name_source(struct atlas *atlas, struct atlas_module *module, struct location *location)
{
	static const struct source_frame unknown = { 0 };
	const struct source_frame *source = &unknown;
	const struct function *identity = location->twin;
	struct location_frame *frames;
	size_t count = 1;

	if (is_found(module)) {
		const struct symbol *symbol = binary_symbol(module->binary, location->addr);

		identity = symbol ? binary_function(module->binary, symbol) : NULL;
		source = binary_source(module->binary, location->addr, &count);
	}
	frames = g_new(struct location_frame, count);
	for (size_t i = 0; i < count; i++) {
		bool is_inlined = i + 1 < count && source[i].function;

		frames[i] = (struct location_frame){
			.function = is_inlined ? atlas_intern(atlas, source[i].function) :
						 location->function,
			.file = atlas_intern(atlas, source[i].file),
			.line = source[i].line,
			.identity = is_inlined ?
					    binary_inlined_function(module->binary, &source[i]) :
					    identity,
		};
	}
	if (module)
		label_changes_count(atlas, module);
	location->frames = frames;
	location->frame_count = (u32)count;
}

const struct location *atlas_location(struct atlas *atlas, u32 id, enum location_detail detail)
{
	struct entry *entry = entry_of(atlas, id);

	if (!entry->location)
		entry->location = location_new(atlas, entry->module, symbol_of(entry), entry->addr);
	if (detail == DETAIL_SOURCE && !entry->location->frames)
		name_source(atlas, entry->module, entry->location);
	return entry->location;
}

const struct location *atlas_function(struct atlas *atlas, u32 id)
{
	const struct entry *entry = entry_of(atlas, id);
	struct atlas_module *module = entry->module;
	const struct symbol *symbol = symbol_of(entry);
	u64 addr = entry->addr, key;
	struct location *function;

	if (!is_found(module))
		return atlas_location(atlas, id, DETAIL_FUNCTION);
	addr = symbol ? symbol->addr : binary_function_addr(module->binary, addr);
	key = symbol ? (uintptr_t)symbol : ~addr;
	function = (struct location *)(uintptr_t)table_get(&module->functions, key);
	if (!function) {
		function = location_new(atlas, module, symbol, addr);
		g_ptr_array_add(atlas->functions, function);
		table_put(&module->functions, key, (uintptr_t)function);
	}
	return function;
}

bool atlas_has_source(const struct atlas *atlas, u32 id)
{
	const struct entry *entry = entry_of(atlas, id);

	return is_found(entry->module) && binary_has_source(entry->module->binary, entry->addr);
}
