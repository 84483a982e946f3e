// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/pc_cache.h"

#include <string.h>
#include <xxhash.h>

/* Short-lived processes keep bringing new serials for the same files. */
#define MAX_CACHED_FILES 65536

struct module {
	struct atlas_module named;
	bool is_found;
	bool is_anonymous;
	bool may_be_jit;
	bool has_book;
	struct rulebook *book;
	/*
	 * By use and file offset: the location + 1, and above it the rule's number + 1, or 0.
	 * Apart, the few return addresses stay in the cache while the many interrupted ones pass
	 * through.
	 */
	struct table sites[SITE_USE_COUNT];
};

static const struct frame_rule no_rule = { .kind = RULE_NONE };
static const struct frame_rule jit_rule = { .kind = RULE_JIT };
static const struct frame_rule no_binary_rule = { .kind = RULE_NO_BINARY };

static void module_free(void *pointer)
{
	struct module *module = pointer;

	rulebook_free(module->book);
	for (size_t use = 0; use < SITE_USE_COUNT; use++)
		table_deinit(&module->sites[use]);
	table_deinit(&module->named.functions);
	g_free(module);
}

void sites_init(struct sites *sites, struct atlas *atlas, struct binary_set *binaries)
{
	*sites = (struct sites){
		.atlas = atlas,
		.binaries = binaries,
		.modules = g_hash_table_new_full(NULL, NULL, NULL, module_free),
		.rules = g_ptr_array_new_with_free_func(g_free),
	};
}

static void end_capture(struct sites *sites)
{
	g_clear_pointer(&sites->jit_names, jit_names_free);
	g_clear_pointer(&sites->shortcuts, g_free);
	sites->stamp = 0;
	table_clear(&sites->files);
	table_clear(&sites->jit_locations);
}

void sites_deinit(struct sites *sites)
{
	end_capture(sites);
	table_deinit(&sites->files);
	table_deinit(&sites->jit_locations);
	g_hash_table_unref(sites->modules);
	table_deinit(&sites->rule_numbers);
	g_ptr_array_unref(sites->rules);
}

void sites_begin_capture(struct sites *sites, const struct capture_facts *facts)
{
	end_capture(sites);
	sites->jit_names = jit_names_new(facts);
	sites->shortcuts = g_new0(struct shortcuts, 1);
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

static struct module *module_new(struct sites *sites, struct binary *binary,
				 const struct mapped_file *file)
{
	struct module *module = g_new0(struct module, 1);
	const char *slash = strrchr(file->path, '/');

	module->named = (struct atlas_module){
		.binary = binary,
		.id = file->id,
		.name = atlas_intern(sites->atlas, slash && slash[1] ? slash + 1 : file->path),
		.path = atlas_intern(sites->atlas, file->path),
	};
	module->is_found = binary_state(binary) == BINARY_FOUND;
	module->may_be_jit = file->id.kind == FILE_ID_NONE;
	module->is_anonymous = module->may_be_jit && is_anonymous(file->path);
	return module;
}

static struct module *meet_file(struct sites *sites, const struct mapped_file *file)
{
	struct binary *binary = binary_set_get(sites->binaries, file->path, &file->id);
	struct module *module = g_hash_table_lookup(sites->modules, binary);

	if (!module) {
		module = module_new(sites, binary, file);
		g_hash_table_insert(sites->modules, binary, module);
	}
	if (sites->files.count >= MAX_CACHED_FILES)
		table_clear(&sites->files);
	table_put(&sites->files, file->serial, (uintptr_t)module);
	return module;
}

static bool find_mapping(struct sites *sites, u64 addr)
{
	const struct mapping *mapping =
		sites->process ? space_find(&sites->process->space, addr, sites->time_ns) : NULL;

	if (!mapping)
		return false;
	sites->mapping = *mapping;
	sites->module = (struct module *)(uintptr_t)table_get(&sites->files, mapping->file->serial);
	if (!sites->module)
		sites->module = meet_file(sites, mapping->file);
	return true;
}

/* Makes the mapping that holds @addr the current one. */
static inline bool enter_mapping(struct sites *sites, u64 addr)
{
	return (addr >= sites->mapping.addr && addr < sites->mapping.end_addr) ||
	       find_mapping(sites, addr);
}

static u64 file_offset_of(const struct sites *sites, u64 addr)
{
	return addr - sites->mapping.addr + sites->mapping.file_offset;
}

static struct rulebook *book_of(struct module *module)
{
	if (module->is_found && !module->has_book)
		module->book = rulebook_new(module->named.binary);
	module->has_book = true;
	return module->book;
}

/* A return address is placed by the byte before it, since a call may be the last instruction. */
static u64 bias_of(enum site_use use)
{
	return use == SITE_RETURN;
}

static bool find_elf_pc(const struct sites *sites, u64 pc, enum site_use use, u64 *elf_pc)
{
	const struct module *module = sites->module;

	if (!module->is_found || !binary_elf_addr(module->named.binary,
						  file_offset_of(sites, pc - bias_of(use)), elf_pc))
		return false;
	*elf_pc += bias_of(use);
	return true;
}

static u32 add_location(struct sites *sites, u64 pc, enum site_use use,
			const struct frame_rule *rule)
{
	u64 addr = file_offset_of(sites, pc);

	find_elf_pc(sites, pc, use, &addr);
	if (!rule || !rule_is_trampoline(rule))
		addr -= bias_of(use);
	return atlas_add_in_binary(sites->atlas, &sites->module->named, addr);
}

/* Returns the rule's number + 1. A few thousand distinct rules serve the largest programs. */
static u64 intern_rule(struct sites *sites, const struct frame_rule *rule)
{
	size_t size = offsetof(struct frame_rule, recipes) + rule->count * sizeof(struct recipe);
	u64 hash = XXH3_64bits(rule, size);

	for (u64 number; (number = table_get(&sites->rule_numbers, hash)); hash++) {
		const struct frame_rule *known = sites->rules->pdata[number - 1];

		if (known->count == rule->count && !memcmp(known, rule, size))
			return number;
	}
	g_ptr_array_add(sites->rules, g_memdup2(rule, size));
	table_put(&sites->rule_numbers, hash, sites->rules->len);
	return sites->rules->len;
}

static u64 add_rule(struct sites *sites, u64 pc, enum site_use use)
{
	struct frame_rule rule;
	u64 elf_pc;

	if (!sites->module->is_found)
		return intern_rule(sites, &no_binary_rule);
	if (!book_of(sites->module) || !find_elf_pc(sites, pc, use, &elf_pc))
		return intern_rule(sites, &no_rule);
	rulebook_find(sites->module->book, elf_pc, use, &rule);
	return intern_rule(sites, &rule);
}

static const struct frame_rule *rule_in(const struct sites *sites, u64 value)
{
	return value >> 32 ? sites->rules->pdata[(value >> 32) - 1] : NULL;
}

static __attribute__((noinline)) u64 complete_site(struct sites *sites, u64 key, u64 value, u64 pc,
						   enum site_use use)
{
	if (sites->wants_rules)
		value |= add_rule(sites, pc, use) << 32;
	if (!(u32)value)
		value |= add_location(sites, pc, use, rule_in(sites, value)) + 1;
	table_put(&sites->module->sites[use], key, value);
	return value;
}

static bool find_jit_location(struct sites *sites, u64 addr, u32 *location)
{
	const char *name = jit_names_find(sites->jit_names, sites->process, addr, sites->time_ns);
	u64 value;

	if (!name) {
		*location = jit_names_know(sites->jit_names, sites->process) ? ATLAS_UNLISTED_JIT :
									       ATLAS_UNNAMED_JIT;
		return sites->module->is_anonymous;
	}
	value = table_get(&sites->jit_locations, (uintptr_t)name);
	if (!value) {
		value = (u64)atlas_add_named(sites->atlas, LOCATION_JIT, "[jit]", name, addr) + 1;
		table_put(&sites->jit_locations, (uintptr_t)name, value);
	}
	*location = (u32)(value - 1);
	return true;
}

struct site sites_find(void *context, u64 pc, enum site_use use)
{
	struct sites *sites = context;
	u64 addr = pc - bias_of(use), key, value;
	u32 location;

	if (!enter_mapping(sites, addr))
		return (struct site){ .location = ATLAS_NO_MAPPING };
	if (G_UNLIKELY(sites->module->may_be_jit) && find_jit_location(sites, addr, &location))
		return (struct site){ &jit_rule, location };
	key = file_offset_of(sites, addr);
	value = table_get(&sites->module->sites[use], key);
	if (G_UNLIKELY(!(value >> 32) && (!value || sites->wants_rules)))
		value = complete_site(sites, key, value, pc, use);
	return (struct site){ rule_in(sites, value), (u32)value - 1 };
}

enum call_kind sites_call_before(void *context, u64 addr)
{
	struct sites *sites = context;
	u64 elf_addr;

	if (!enter_mapping(sites, addr - 1))
		return CALL_NONE;
	if (!book_of(sites->module))
		return CALL_UNSEEN;
	if (!find_elf_pc(sites, addr, SITE_RETURN, &elf_addr))
		return CALL_NONE;
	return rulebook_call_before(sites->module->book, elf_addr);
}
