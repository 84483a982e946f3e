// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/pc_cache.h"

#include <string.h>
#include <xxhash.h>

#include "runtime/runtime.h"
#include "unwind/rule_cache.h"

/* A bound on memory: short-lived processes keep bringing new serials for the same files. */
#define MAX_CACHED_FILES 65536

struct cached_module {
	struct location_module named;
	bool is_found;
	bool is_anonymous;
	bool may_be_jit;
	/*
	 * Values are the location + 1, and in the upper half the rule's number + 1 or 0. With a
	 * table for each kind of address, the few return addresses stay in the CPU's cache.
	 */
	struct table by_offset[PC_KIND_COUNT];
};

static const struct frame_rule jit_rule = { .kind = RULE_JIT };

static void module_free(void *pointer)
{
	struct cached_module *module = pointer;

	for (size_t kind = 0; kind < PC_KIND_COUNT; kind++)
		table_deinit(&module->by_offset[kind]);
	table_deinit(&module->named.functions);
	g_free(module);
}

void pc_cache_init(struct pc_cache *cache, struct location_table *locations,
		   struct binary_set *binaries)
{
	*cache = (struct pc_cache){
		.locations = locations,
		.binaries = binaries,
		.modules = g_hash_table_new_full(NULL, NULL, NULL, module_free),
		.rules = g_ptr_array_new_with_free_func(g_free),
	};
}

static void end_capture(struct pc_cache *cache)
{
	g_clear_pointer(&cache->jit_locations, jit_locations_free);
	g_clear_pointer(&cache->jit_code, jit_code_free);
	g_clear_pointer(&cache->rule_cache, g_free);
	cache->stamp = 0;
	table_clear(&cache->files);
}

void pc_cache_deinit(struct pc_cache *cache)
{
	end_capture(cache);
	table_deinit(&cache->files);
	g_hash_table_unref(cache->modules);
	table_deinit(&cache->rule_numbers);
	g_ptr_array_unref(cache->rules);
}

void pc_cache_begin_capture(struct pc_cache *cache, const struct capture_facts *facts)
{
	end_capture(cache);
	cache->jit_code = jit_code_new(facts);
	cache->jit_locations = jit_locations_new(facts, cache->jit_code, cache->locations);
	cache->rule_cache = g_new0(struct rule_cache, 1);
}

static struct cached_module *module_new(struct pc_cache *cache, struct binary *binary,
					const struct mapped_file *file)
{
	struct cached_module *module = g_new0(struct cached_module, 1);
	const char *slash = strrchr(file->path, '/');

	module->named = (struct location_module){
		.binary = binary,
		.id = file->id,
		.name = location_table_intern(cache->locations,
					      slash && slash[1] ? slash + 1 : file->path),
		.path = location_table_intern(cache->locations, file->path),
	};
	module->is_found = binary_state(binary) == BINARY_FOUND;
	for (enum runtime_id id = 0; module->is_found && id < RUNTIME_COUNT; id++)
		if (runtimes[id]->interpreter_function && runtimes[id]->is_binary(file->path))
			module->named.interpreter = id;
	module->may_be_jit = file->id.kind == FILE_ID_NONE;
	module->is_anonymous = mapped_file_is_anonymous(file);
	return module;
}

static struct cached_module *module_get(struct pc_cache *cache, const struct mapped_file *file)
{
	struct binary *binary = binary_set_get(cache->binaries, file->path, &file->id);
	struct cached_module *module = g_hash_table_lookup(cache->modules, binary);

	if (!module) {
		module = module_new(cache, binary, file);
		g_hash_table_insert(cache->modules, binary, module);
	}
	if (cache->files.count >= MAX_CACHED_FILES)
		table_clear(&cache->files);
	table_put(&cache->files, file->serial, (uintptr_t)module);
	return module;
}

static bool find_mapping(struct pc_cache *cache, u64 addr)
{
	const struct mapping *mapping =
		cache->process ? address_space_find(&cache->process->space, addr, cache->time_ns) :
				 NULL;

	if (!mapping)
		return false;
	cache->mapping = *mapping;
	cache->module =
		(struct cached_module *)(uintptr_t)table_get(&cache->files, mapping->file->serial);
	if (!cache->module)
		cache->module = module_get(cache, mapping->file);
	return true;
}

/* Makes the mapping that holds @addr the current one. */
static inline bool enter_mapping(struct pc_cache *cache, u64 addr)
{
	return (addr >= cache->mapping.addr && addr < cache->mapping.end_addr) ||
	       find_mapping(cache, addr);
}

static u64 file_offset_of(const struct pc_cache *cache, u64 addr)
{
	return addr - cache->mapping.addr + cache->mapping.file_offset;
}

static u32 add_location(struct pc_cache *cache, u64 pc, enum pc_kind kind,
			const struct frame_rule *rule)
{
	u64 addr = file_offset_of(cache, pc);

	if (cache->module->is_found)
		binary_elf_pc(cache->module->named.binary, addr, kind, &addr);
	if (!rule || !rule_is_trampoline(rule))
		addr -= pc_bias(kind);
	return location_table_add_in_binary(cache->locations, &cache->module->named, addr);
}

/* Returns the rule's number + 1. A few thousand distinct rules serve the largest programs. */
static u64 intern_rule(struct pc_cache *cache, const struct frame_rule *rule)
{
	size_t size = rule_stored_size(rule);
	u64 hash = XXH3_64bits(rule, size);

	for (u64 number; (number = table_get(&cache->rule_numbers, hash)); hash++) {
		const struct frame_rule *known = cache->rules->pdata[number - 1];

		if (known->count == rule->count && !memcmp(known, rule, size))
			return number;
	}
	g_ptr_array_add(cache->rules, g_memdup2(rule, size));
	table_put(&cache->rule_numbers, hash, cache->rules->len);
	return cache->rules->len;
}

static u64 add_rule(struct pc_cache *cache, u64 pc, enum pc_kind kind)
{
	struct frame_rule rule = { .kind = RULE_NO_BINARY };

	if (cache->module->is_found)
		binary_rule(cache->module->named.binary, file_offset_of(cache, pc), kind, &rule);
	return intern_rule(cache, &rule);
}

static const struct frame_rule *rule_in(const struct pc_cache *cache, u64 value)
{
	return value >> 32 ? cache->rules->pdata[(value >> 32) - 1] : NULL;
}

static __attribute__((noinline)) u64 complete_entry(struct pc_cache *cache, u64 key, u64 value,
						    u64 pc, enum pc_kind kind)
{
	if (cache->wants_rules)
		value |= add_rule(cache, pc, kind) << 32;
	if (!(u32)value)
		value |= add_location(cache, pc, kind, rule_in(cache, value)) + 1;
	table_put(&cache->module->by_offset[kind], key, value);
	return value;
}

static bool find_jit_location(struct pc_cache *cache, u64 addr, u32 *location)
{
	return jit_locations_find(cache->jit_locations, cache->process, addr, cache->time_ns,
				  location) ||
	       cache->module->is_anonymous;
}

struct pc_info pc_cache_find(void *context, u64 pc, enum pc_kind kind)
{
	struct pc_cache *cache = context;
	u64 addr = pc - pc_bias(kind), key, value;
	u32 location;

	if (!enter_mapping(cache, addr))
		return (struct pc_info){ .location = LOCATION_ID_NO_MAPPING };
	if (G_UNLIKELY(cache->module->may_be_jit) && find_jit_location(cache, addr, &location))
		return (struct pc_info){ &jit_rule, location };
	key = file_offset_of(cache, addr);
	value = table_get(&cache->module->by_offset[kind], key);
	if (G_UNLIKELY(!(value >> 32) && (!value || cache->wants_rules)))
		value = complete_entry(cache, key, value, pc, kind);
	return (struct pc_info){ rule_in(cache, value), (u32)value - 1 };
}

void pc_cache_expect_leaf(const struct pc_cache *cache, u64 pc)
{
	if (pc >= cache->mapping.addr && pc < cache->mapping.end_addr)
		table_prefetch(&cache->module->by_offset[PC_INTERRUPTED],
			       file_offset_of(cache, pc));
}

bool pc_cache_may_be_jit(const struct pc_cache *cache)
{
	return cache->module && cache->module->may_be_jit;
}

u32 pc_cache_call_location(struct pc_cache *cache, struct location_module *module, u64 elf_pc)
{
	struct cached_module *cached = g_hash_table_lookup(cache->modules, module->binary);
	struct table *known = &cached->by_offset[PC_RETURN];
	u64 key = binary_file_offset(module->binary, elf_pc - 1);

	if (!table_get(known, key))
		table_put(known, key,
			  (u64)location_table_add_in_binary(cache->locations, module, elf_pc - 1) +
				  1);
	return (u32)table_get(known, key) - 1;
}

/* "libc.so.6" is mapped under that name, with a longer version, or as "libc-2.31.so". */
static bool is_file_of(const char *path, const char *soname)
{
	const char *name = basename(path), *suffix = strstr(soname, ".so");
	size_t stem = suffix ? (size_t)(suffix - soname) : 0;

	return g_str_has_prefix(name, soname) ||
	       (stem && !strncmp(name, soname, stem) && name[stem] == '-' &&
		g_ascii_isdigit(name[stem + 1]));
}

struct location_module *pc_cache_library(struct pc_cache *cache, const char *soname)
{
	if (!cache->process)
		return NULL;
	mappings_for_each(mapping, cache->process->space.current) {
		if (is_file_of(mapping->file->path, soname)) {
			struct cached_module *module = module_get(cache, mapping->file);

			return module->is_found ? &module->named : NULL;
		}
	}
	return NULL;
}

enum call_kind pc_cache_call_before(void *context, u64 addr)
{
	struct pc_cache *cache = context;

	if (!enter_mapping(cache, addr - 1))
		return CALL_NONE;
	if (!cache->module->is_found)
		return CALL_UNSEEN;
	return binary_call_before(cache->module->named.binary, file_offset_of(cache, addr));
}

enum generated_step pc_cache_leave_generated(void *context, struct generated_frame *generated)
{
	const struct unwind_frame *frame = generated->frame;
	struct pc_cache *cache = context;

	generated->rule = jit_code_rule(
		cache->jit_code, cache->process, frame->isa, frame->registers[frame->isa->pc],
		frame->interrupted ? PC_INTERRUPTED : PC_RETURN, cache->time_ns);
	return GENERATED_UNKNOWN;
}
