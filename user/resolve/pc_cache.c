// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/pc_cache.h"

#include <string.h>
#include <xxhash.h>

/* Short-lived processes keep bringing new serials for the same files. */
#define MAX_CACHED_FILES 65536

struct module {
	struct location_module named;
	bool is_found;
	bool is_anonymous;
	bool may_be_jit;
	bool has_book;
	struct unwind_info *book;
	/*
	 * By use and file offset: the location + 1, and above it the rule's number + 1, or 0.
	 * Apart, the few return addresses stay in the cache while the many interrupted ones pass
	 * through.
	 */
	struct table pc_cache[SITE_USE_COUNT];
};

static const struct frame_rule no_rule = { .kind = RULE_NONE };
static const struct frame_rule jit_rule = { .kind = RULE_JIT };
static const struct frame_rule no_binary_rule = { .kind = RULE_NO_BINARY };

static void module_free(void *pointer)
{
	struct module *module = pointer;

	unwind_info_free(module->book);
	for (size_t use = 0; use < SITE_USE_COUNT; use++)
		table_deinit(&module->pc_cache[use]);
	table_deinit(&module->named.functions);
	g_free(module);
}

void pc_cache_init(struct pc_cache *pc_cache, struct location_table *locations,
		   struct binary_set *binaries)
{
	*pc_cache = (struct pc_cache){
		.locations = locations,
		.binaries = binaries,
		.modules = g_hash_table_new_full(NULL, NULL, NULL, module_free),
		.rules = g_ptr_array_new_with_free_func(g_free),
	};
}

static void end_capture(struct pc_cache *pc_cache)
{
	g_clear_pointer(&pc_cache->jit_names, jit_names_free);
	g_clear_pointer(&pc_cache->rule_cache, g_free);
	pc_cache->stamp = 0;
	table_clear(&pc_cache->files);
	table_clear(&pc_cache->jit_locations);
}

void pc_cache_deinit(struct pc_cache *pc_cache)
{
	end_capture(pc_cache);
	table_deinit(&pc_cache->files);
	table_deinit(&pc_cache->jit_locations);
	g_hash_table_unref(pc_cache->modules);
	table_deinit(&pc_cache->rule_numbers);
	g_ptr_array_unref(pc_cache->rules);
}

void pc_cache_begin_capture(struct pc_cache *pc_cache, const struct capture_facts *facts)
{
	end_capture(pc_cache);
	pc_cache->jit_names = jit_names_new(facts);
	pc_cache->rule_cache = g_new0(struct rule_cache, 1);
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon",  "[anon",	"[heap]", "[stack",
		"/memfd:", "/dev/zero", "/SYSV",  "/anon_hugepage"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	return !*path;
}

static struct module *module_new(struct pc_cache *pc_cache, struct binary *binary,
				 const struct mapped_file *file)
{
	struct module *module = g_new0(struct module, 1);
	const char *slash = strrchr(file->path, '/');

	module->named = (struct location_module){
		.binary = binary,
		.id = file->id,
		.name = location_table_intern(pc_cache->locations,
					      slash && slash[1] ? slash + 1 : file->path),
		.path = location_table_intern(pc_cache->locations, file->path),
	};
	module->is_found = binary_state(binary) == BINARY_FOUND;
	module->may_be_jit = file->id.kind == FILE_ID_NONE;
	module->is_anonymous = module->may_be_jit && is_anonymous(file->path);
	return module;
}

static struct module *meet_file(struct pc_cache *pc_cache, const struct mapped_file *file)
{
	struct binary *binary = binary_set_get(pc_cache->binaries, file->path, &file->id);
	struct module *module = g_hash_table_lookup(pc_cache->modules, binary);

	if (!module) {
		module = module_new(pc_cache, binary, file);
		g_hash_table_insert(pc_cache->modules, binary, module);
	}
	if (pc_cache->files.count >= MAX_CACHED_FILES)
		table_clear(&pc_cache->files);
	table_put(&pc_cache->files, file->serial, (uintptr_t)module);
	return module;
}

static bool find_mapping(struct pc_cache *pc_cache, u64 addr)
{
	const struct mapping *mapping =
		pc_cache->process ?
			address_space_find(&pc_cache->process->space, addr, pc_cache->time_ns) :
			NULL;

	if (!mapping)
		return false;
	pc_cache->mapping = *mapping;
	pc_cache->module =
		(struct module *)(uintptr_t)table_get(&pc_cache->files, mapping->file->serial);
	if (!pc_cache->module)
		pc_cache->module = meet_file(pc_cache, mapping->file);
	return true;
}

/* Makes the mapping that holds @addr the current one. */
static inline bool enter_mapping(struct pc_cache *pc_cache, u64 addr)
{
	return (addr >= pc_cache->mapping.addr && addr < pc_cache->mapping.end_addr) ||
	       find_mapping(pc_cache, addr);
}

static u64 file_offset_of(const struct pc_cache *pc_cache, u64 addr)
{
	return addr - pc_cache->mapping.addr + pc_cache->mapping.file_offset;
}

static struct unwind_info *book_of(struct module *module)
{
	if (module->is_found && !module->has_book)
		module->book = unwind_info_new(module->named.binary);
	module->has_book = true;
	return module->book;
}

/* A return address is placed by the byte before it, since a call may be the last instruction. */
static u64 bias_of(enum site_use use)
{
	return use == SITE_RETURN;
}

static bool find_elf_pc(const struct pc_cache *pc_cache, u64 pc, enum site_use use, u64 *elf_pc)
{
	const struct module *module = pc_cache->module;

	if (!module->is_found ||
	    !binary_elf_addr(module->named.binary, file_offset_of(pc_cache, pc - bias_of(use)),
			     elf_pc))
		return false;
	*elf_pc += bias_of(use);
	return true;
}

static u32 add_location(struct pc_cache *pc_cache, u64 pc, enum site_use use,
			const struct frame_rule *rule)
{
	u64 addr = file_offset_of(pc_cache, pc);

	find_elf_pc(pc_cache, pc, use, &addr);
	if (!rule || !rule_is_trampoline(rule))
		addr -= bias_of(use);
	return location_table_add_in_binary(pc_cache->locations, &pc_cache->module->named, addr);
}

/* Returns the rule's number + 1. A few thousand distinct rules serve the largest programs. */
static u64 intern_rule(struct pc_cache *pc_cache, const struct frame_rule *rule)
{
	size_t size = offsetof(struct frame_rule, register_rules) +
		      rule->count * sizeof(struct register_rule);
	u64 hash = XXH3_64bits(rule, size);

	for (u64 number; (number = table_get(&pc_cache->rule_numbers, hash)); hash++) {
		const struct frame_rule *known = pc_cache->rules->pdata[number - 1];

		if (known->count == rule->count && !memcmp(known, rule, size))
			return number;
	}
	g_ptr_array_add(pc_cache->rules, g_memdup2(rule, size));
	table_put(&pc_cache->rule_numbers, hash, pc_cache->rules->len);
	return pc_cache->rules->len;
}

static u64 add_rule(struct pc_cache *pc_cache, u64 pc, enum site_use use)
{
	struct frame_rule rule;
	u64 elf_pc;

	if (!pc_cache->module->is_found)
		return intern_rule(pc_cache, &no_binary_rule);
	if (!book_of(pc_cache->module) || !find_elf_pc(pc_cache, pc, use, &elf_pc))
		return intern_rule(pc_cache, &no_rule);
	unwind_info_find(pc_cache->module->book, elf_pc, use, &rule);
	return intern_rule(pc_cache, &rule);
}

static const struct frame_rule *rule_in(const struct pc_cache *pc_cache, u64 value)
{
	return value >> 32 ? pc_cache->rules->pdata[(value >> 32) - 1] : NULL;
}

static __attribute__((noinline)) u64 complete_site(struct pc_cache *pc_cache, u64 key, u64 value,
						   u64 pc, enum site_use use)
{
	if (pc_cache->wants_rules)
		value |= add_rule(pc_cache, pc, use) << 32;
	if (!(u32)value)
		value |= add_location(pc_cache, pc, use, rule_in(pc_cache, value)) + 1;
	table_put(&pc_cache->module->pc_cache[use], key, value);
	return value;
}

static bool find_jit_location(struct pc_cache *pc_cache, u64 addr, u32 *location)
{
	const char *name =
		jit_names_find(pc_cache->jit_names, pc_cache->process, addr, pc_cache->time_ns);
	u64 value;

	if (!name) {
		*location = jit_names_know(pc_cache->jit_names, pc_cache->process) ?
				    LOCATION_ID_UNLISTED_JIT :
				    LOCATION_ID_UNNAMED_JIT;
		return pc_cache->module->is_anonymous;
	}
	value = table_get(&pc_cache->jit_locations, (uintptr_t)name);
	if (!value) {
		value = (u64)location_table_add_named(pc_cache->locations, LOCATION_JIT, "[jit]",
						      name, addr) +
			1;
		table_put(&pc_cache->jit_locations, (uintptr_t)name, value);
	}
	*location = (u32)(value - 1);
	return true;
}

struct site pc_cache_find(void *context, u64 pc, enum site_use use)
{
	struct pc_cache *pc_cache = context;
	u64 addr = pc - bias_of(use), key, value;
	u32 location;

	if (!enter_mapping(pc_cache, addr))
		return (struct site){ .location = LOCATION_ID_NO_MAPPING };
	if (G_UNLIKELY(pc_cache->module->may_be_jit) &&
	    find_jit_location(pc_cache, addr, &location))
		return (struct site){ &jit_rule, location };
	key = file_offset_of(pc_cache, addr);
	value = table_get(&pc_cache->module->pc_cache[use], key);
	if (G_UNLIKELY(!(value >> 32) && (!value || pc_cache->wants_rules)))
		value = complete_site(pc_cache, key, value, pc, use);
	return (struct site){ rule_in(pc_cache, value), (u32)value - 1 };
}

enum call_kind pc_cache_call_before(void *context, u64 addr)
{
	struct pc_cache *pc_cache = context;
	u64 elf_addr;

	if (!enter_mapping(pc_cache, addr - 1))
		return CALL_NONE;
	if (!book_of(pc_cache->module))
		return CALL_UNSEEN;
	if (!find_elf_pc(pc_cache, addr, SITE_RETURN, &elf_addr))
		return CALL_NONE;
	return unwind_info_call_before(pc_cache->module->book, elf_addr);
}
