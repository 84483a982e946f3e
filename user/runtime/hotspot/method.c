// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/method.h"

#include "base/clock.h"
#include "runtime/hotspot/java_name.h"

#define MAX_CACHED_SIZE (64 * MIB)
#define MAX_SYMBOL_SIZE KIB
#define MAX_CLASS_METHODS 65535
#define MAX_OVERLOADS 64
#define MAX_LINES_SIZE (64 * KIB)
#define BUILT_IN_LOADERS 3
#define HAS_LINE_TABLE 1
#define LINE_ESCAPE 0xff

struct method_cache {
	struct jvm *jvm;
	GHashTable *methods; /* by address */
	u64 size;
	struct reuse_watch *unloading;
};

/* What a Method leads to. */
struct method_parts {
	u64 const_addr;
	struct cursor fixed; /* its ConstMethod, up to the bytecodes */
	u64 pool_addr;
	struct cursor pool;
	u64 klass_addr;
	u8 fixed_bytes[LAYOUT_MAX_SIZE];
	u8 pool_bytes[LAYOUT_MAX_SIZE];
};

static void method_free(struct java_method *method)
{
	g_free(method->identity);
	g_free(method->name);
	g_free(method->file);
	g_array_unref(method->lines);
	g_free(method);
}

struct method_cache *method_cache_new(struct jvm *jvm, struct reuse_watch *unloading)
{
	struct method_cache *cache = g_new0(struct method_cache, 1);

	cache->jvm = jvm;
	cache->unloading = unloading;
	cache->methods = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)method_free);
	return cache;
}

void method_cache_free(struct method_cache *cache)
{
	g_hash_table_unref(cache->methods);
	g_free(cache);
}

/* NULL if it is none. A very long one is cut. */
static char *symbol_read(struct jvm *jvm, u64 addr)
{
	u8 buffer[MAX_SYMBOL_SIZE];
	struct cursor symbol = jvm_read(jvm, addr, buffer, sizeof(buffer));
	u64 length = member_read(symbol, jvm->layout.symbol.length, 2);

	cursor_take(&symbol, jvm->layout.symbol.body);
	length = MIN(length, cursor_left(&symbol));
	return length && !memchr(symbol.at, 0, length) ?
		       g_strndup((const char *)symbol.at, length) :
		       NULL;
}

static u64 constant_read(struct jvm *jvm, u64 pool_addr, u64 index)
{
	return memory_word(&jvm->memory, pool_addr + jvm->layout.pool.size + index * sizeof(u64));
}

/* The address of the Symbol that the member at @index_offset of the ConstMethod stands for. */
static u64 symbol_of(struct jvm *jvm, const struct method_parts *parts, u64 index_offset)
{
	return constant_read(jvm, parts->pool_addr, member_read(parts->fixed, index_offset, 2));
}

static void fixed_part_read(struct jvm *jvm, u64 method_addr, struct method_parts *parts)
{
	const struct jvm_layout *layout = &jvm->layout;

	parts->const_addr = memory_word(&jvm->memory, method_addr + layout->const_method_of);
	parts->fixed =
		jvm_read(jvm, parts->const_addr, parts->fixed_bytes, layout->const_method.size);
	parts->pool_addr = member_read(parts->fixed, layout->const_method.pool, 8);
}

static void parts_read(struct jvm *jvm, u64 method_addr, struct method_parts *parts)
{
	fixed_part_read(jvm, method_addr, parts);
	parts->pool = jvm_read(jvm, parts->pool_addr, parts->pool_bytes, jvm->layout.pool.size);
	parts->klass_addr = member_read(parts->pool, jvm->layout.pool.holder, 8);
}

/* Adds the descriptor of the method at @addr if the Symbol at @name_addr is its name. */
static bool overload_add(struct jvm *jvm, u64 addr, u64 name_addr, GPtrArray *descriptors)
{
	struct method_parts parts;
	char *descriptor;

	fixed_part_read(jvm, addr, &parts);
	if (descriptors->len == MAX_OVERLOADS ||
	    symbol_of(jvm, &parts, jvm->layout.const_method.name_index) != name_addr)
		return false;
	descriptor =
		symbol_read(jvm, symbol_of(jvm, &parts, jvm->layout.const_method.signature_index));
	if (descriptor)
		g_ptr_array_add(descriptors, descriptor);
	return descriptor;
}

/* A class keeps its methods sorted by name. */
static GPtrArray *overloads_read(struct jvm *jvm, u64 addr, u64 klass_addr, u64 name_addr)
{
	GPtrArray *descriptors = g_ptr_array_new_with_free_func(g_free);
	u64 array_addr = memory_word(&jvm->memory, klass_addr + jvm->layout.klass.methods);
	u64 count = memory_uint(&jvm->memory, array_addr, 4), own = 0;
	g_autofree u64 *methods = jvm_copy(jvm, array_addr + jvm->layout.klass.methods_data,
					   count * sizeof(u64), MAX_CLASS_METHODS * sizeof(u64));

	while (methods && own < count && methods[own] != addr)
		own++;
	if (!methods || own == count)
		return descriptors;
	for (u64 i = own + 1; i < count && overload_add(jvm, methods[i], name_addr, descriptors);)
		i++;
	for (u64 i = own; i && overload_add(jvm, methods[i - 1], name_addr, descriptors);)
		i--;
	return descriptors;
}

static u32 signed_read(const struct jvm_layout *layout, struct cursor *stream)
{
	u32 value = compressed_read(layout, stream);

	return (value >> 1) ^ -(value & 1);
}

static int line_compare(const void *left, const void *right)
{
	const struct method_line *a = left, *b = right;

	return COMPARE(a->bci, b->bci);
}

/* The table follows the bytecodes. A byte has both steps, unless they are large. */
static GArray *lines_read(struct jvm *jvm, const struct method_parts *parts, u64 table_addr)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 end_addr = parts->const_addr +
		       member_read(parts->fixed, layout->const_method.word_count, 4) * sizeof(u64);
	u64 size = MIN(end_addr - table_addr, MAX_LINES_SIZE);
	bool has_table = member_read(parts->fixed, layout->const_method.flags, 1) & HAS_LINE_TABLE;
	g_autofree u8 *bytes = has_table ? jvm_copy(jvm, table_addr, size, size) : NULL;
	struct cursor stream = cursor_over(bytes, bytes ? size : 0);
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct method_line));
	struct method_line line = {};

	g_array_append_val(lines, line);
	for (u8 steps; (steps = cursor_u8(&stream));) {
		line.bci += steps == LINE_ESCAPE ? signed_read(layout, &stream) : steps >> 3;
		line.line += steps == LINE_ESCAPE ? signed_read(layout, &stream) : steps & 7;
		g_array_append_val(lines, line);
	}
	jvm_charge(jvm, lines->len / 8);
	g_array_sort(lines, line_compare);
	return lines;
}

struct method_line *method_line_at(const struct java_method *method, u32 bci)
{
	struct method_line *lines = &g_array_index(method->lines, struct method_line, 0);
	u32 low = 0, high = method->lines->len;

	while (high - low > 1) {
		u32 middle = low + (high - low) / 2;

		if (lines[middle].bci <= bci)
			low = middle;
		else
			high = middle;
	}
	return &lines[low];
}

static char *file_read(struct jvm *jvm, const struct method_parts *parts, const char *class_name)
{
	u64 index = member_read(parts->pool, jvm->layout.pool.file_index, 2);
	g_autofree char *file =
		index ? symbol_read(jvm, constant_read(jvm, parts->pool_addr, index)) : NULL;

	return file ? java_source_path(class_name, file) : g_strdup("");
}

/* Those of the JDK and of the class path come first, and each loader leads to the one before. */
static bool has_built_in_loader(struct jvm *jvm, u64 klass_addr)
{
	u64 addr = memory_word(&jvm->memory, klass_addr + jvm->layout.klass.loader);

	for (u32 i = 0; addr && i < BUILT_IN_LOADERS; i++) {
		u64 older_addr = memory_word(&jvm->memory, addr + jvm->layout.loader.older);

		/* The first has no object. Those that are being unloaded form another list. */
		if (!older_addr)
			return !memory_word(&jvm->memory, addr + jvm->layout.loader.object);
		addr = older_addr;
	}
	return false;
}

/* Returns @known, which may be NULL, if that is still there; or a new method; or NULL. */
static struct java_method *method_read(struct method_cache *cache, u64 addr,
				       struct java_method *known)
{
	struct jvm *jvm = cache->jvm;
	const struct jvm_layout *layout = &jvm->layout;
	g_autofree char *class_name = NULL, *name = NULL, *descriptor = NULL, *identity = NULL;
	g_autoptr(GPtrArray) overloads = NULL;
	struct java_method method = {};
	struct method_parts parts;
	u64 name_addr;

	parts_read(jvm, addr, &parts);
	name_addr = symbol_of(jvm, &parts, layout->const_method.name_index);
	name = symbol_read(jvm, name_addr);
	descriptor = symbol_read(jvm, symbol_of(jvm, &parts, layout->const_method.signature_index));
	class_name =
		symbol_read(jvm, memory_word(&jvm->memory, parts.klass_addr + layout->klass.name));
	if (!name || !class_name || !descriptor || *descriptor != '(')
		return NULL;
	identity = g_strconcat(class_name, ".", name, descriptor, NULL);
	method.bytecode_addr = parts.const_addr + layout->const_method.size;
	method.bytecode_size = (u32)member_read(parts.fixed, layout->const_method.code_size, 2);
	method.pool_cache_addr = member_read(parts.pool, layout->pool.cache, 8);
	if (known && g_str_equal(known->identity, identity) &&
	    known->bytecode_addr == method.bytecode_addr &&
	    known->bytecode_size == method.bytecode_size &&
	    known->pool_cache_addr == method.pool_cache_addr)
		return known;
	overloads = overloads_read(jvm, addr, parts.klass_addr, name_addr);
	method.tenure.watches[0] =
		has_built_in_loader(jvm, parts.klass_addr) ? NULL : cache->unloading;
	method.identity = g_steal_pointer(&identity);
	method.name = java_method_name(class_name, name, descriptor, overloads);
	method.file = file_read(jvm, &parts, class_name);
	method.lines = lines_read(jvm, &parts, method.bytecode_addr + method.bytecode_size);
	/* A process that has ended in the meantime would have left the name incomplete. */
	if (jvm->host->memory->is_gone) {
		method_free(g_memdup2(&method, sizeof(method)));
		return NULL;
	}
	return g_memdup2(&method, sizeof(method));
}

static void method_add(struct method_cache *cache, u64 addr, struct java_method *method)
{
	if (cache->size > MAX_CACHED_SIZE) {
		g_hash_table_remove_all(cache->methods);
		cache->size = 0;
	}
	cache->size += sizeof(*method) + strlen(method->identity) + strlen(method->name) +
		       strlen(method->file) + method->lines->len * sizeof(struct method_line);
	g_hash_table_insert(cache->methods, GSIZE_TO_POINTER(addr), method);
}

static struct java_method *method_refresh(struct method_cache *cache, u64 addr,
					  struct java_method *known, u64 time_ns)
{
	u64 read_ns = monotonic_ns();
	struct java_method *method;

	if (!jvm_has_credit(cache->jvm))
		return NULL;

	reuse_watch_unloading(cache->unloading, cache->jvm);
	method = method_read(cache, addr, known);
	if (!method)
		return cache->jvm->host->memory->is_gone ? known : NULL;
	tenure_renew(&method->tenure, time_ns, read_ns);
	/* Even if it looks the same, its class may have gone and come back. */
	if (method->tenure.watches[0])
		method->tenure.since_ns = reuse_watch_postpone(cache->unloading, cache->jvm, 0);
	if (method != known)
		method_add(cache, addr, method);
	return method;
}

/* It is wanted as of @time_ns, and is known to have been in use at @used_ns. */
static struct java_method *method_get(struct method_cache *cache, u64 addr, u64 time_ns,
				      u64 used_ns)
{
	struct java_method *method = g_hash_table_lookup(cache->methods, GSIZE_TO_POINTER(addr));

	if (method && tenure_lasts(&method->tenure, cache->jvm, time_ns))
		return method;
	return method_refresh(cache, addr, method, used_ns);
}

struct java_method *method_find(struct method_cache *cache, u64 addr, u64 time_ns)
{
	struct java_method *method = method_get(cache, addr, time_ns, time_ns);

	return method && time_ns >= method->tenure.since_ns ? method : NULL;
}

struct java_method *method_now(struct method_cache *cache, u64 addr, u64 now_ns)
{
	return method_get(cache, addr, now_ns, now_ns - MIN(now_ns, LATEST_SAMPLE_NS));
}
