// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/resolver.h"

#include <string.h>

#include "base/file.h"
#include "resolve/kernel_names.h"
#include "resolve/locate/archive.h"
#include "resolve/pc_cache.h"
#include "unwind/isa_list.h"
#include "unwind/walk.h"

/* Flags in a value of @kernel_cache, whose lower half is the location + 1. */
#define KERNEL_DROPS_USER_STACK ((u64)1 << 32)
#define KERNEL_IS_UNNAMED ((u64)1 << 33)

struct resolver {
	GHashTable *imported_captures;
	struct binary_set *binaries;
	struct location_table locations;
	struct pc_cache pc_cache;
	struct backtrace backtrace;
	u32 capture_claimant;

	/* Of the capture. */
	enum call_graph call_graph;
	struct kernel_names *kernel_names;
	struct table kernel_cache; /* by address */
};

struct resolver *resolver_new(const struct resolver_options *options, GError **error)
{
	struct binary_search search = { options->sysroot, options->debug_dirs };
	struct binary_set *binaries = binary_set_new(&search, options->notices, error);
	struct resolver *resolver;

	if (!binaries)
		return NULL;
	resolver = g_new0(struct resolver, 1);
	resolver->imported_captures = options->imported_captures;
	resolver->binaries = binaries;
	location_table_init(&resolver->locations);
	pc_cache_init(&resolver->pc_cache, &resolver->locations, binaries);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_clear_pointer(&resolver->kernel_names, kernel_names_free);
	table_deinit(&resolver->kernel_cache);
	g_free(resolver->backtrace.locations);
	pc_cache_deinit(&resolver->pc_cache);
	location_table_deinit(&resolver->locations);
	binary_set_free(resolver->binaries);
	g_free(resolver);
}

struct capture_reader *resolver_open(struct resolver *resolver, const char *path, GError **error)
{
	const struct imported_capture *imported =
		resolver->imported_captures ?
			g_hash_table_lookup(resolver->imported_captures, path) :
			NULL;
	struct capture_reader *reader = imported ? capture_open_imported(imported, path, error) :
						   archive_open_capture(path, error);
	struct stat status;

	if (!stat(path, &status) && !S_ISFIFO(status.st_mode))
		resolver->capture_claimant = file_claimant(&status) ?: resolver->capture_claimant;
	if (reader)
		binary_set_add_capture(resolver->binaries, imported ? NULL : path,
				       capture_facts(reader));
	return reader;
}

void resolver_begin(struct resolver *resolver, const struct capture_reader *reader)
{
	g_clear_pointer(&resolver->kernel_names, kernel_names_free);
	resolver->kernel_names = kernel_names_new(capture_facts(reader));
	table_clear(&resolver->kernel_cache);
	resolver->call_graph = capture_facts(reader)->setup.call_graph;
	pc_cache_begin_capture(&resolver->pc_cache, capture_facts(reader));
}

/* In these kernel functions, the user registers are those of a program whose memory is gone. */
static bool drops_user_stack(const char *function)
{
	static const char *const names[] = { "load_elf_binary", "do_exit", NULL };

	return g_strv_contains(names, function);
}

static u64 kernel_value_make(struct resolver *resolver, u64 addr)
{
	const struct record_kernel_symbol *symbol = kernel_names_find(resolver->kernel_names, addr);
	u64 value;

	if (!symbol)
		return (LOCATION_ID_UNNAMED_KERNEL + 1) | KERNEL_IS_UNNAMED;
	value = (u64)location_table_add_in_kernel(&resolver->locations, symbol, addr) + 1;
	if (!*symbol->name)
		return value | KERNEL_IS_UNNAMED;
	return value | (drops_user_stack(symbol->name) ? KERNEL_DROPS_USER_STACK : 0);
}

static u64 kernel_value(struct resolver *resolver, u64 addr)
{
	u64 value = table_get(&resolver->kernel_cache, addr);

	if (G_UNLIKELY(!value)) {
		value = kernel_value_make(resolver, addr);
		table_put(&resolver->kernel_cache, addr, value);
	}
	return value;
}

static u32 location_of(u64 kernel_value)
{
	return (u32)kernel_value - 1;
}

u32 resolver_leaf(struct resolver *resolver, const struct sample *sample,
		  const struct sample_context *context)
{
	if (sample->mode == MODE_KERNEL)
		return location_of(kernel_value(resolver, sample->ip));
	if (sample->mode != MODE_USER)
		return sample->mode == MODE_NOT_SAMPLED ? LOCATION_ID_NOT_SAMPLED :
							  LOCATION_ID_GUEST;
	if (context->in_gap)
		return LOCATION_ID_GAP + context->gap_cause;
	pc_cache_begin_sample(&resolver->pc_cache, context->process, sample->time_ns, false);
	return pc_cache_find(&resolver->pc_cache, sample->ip, PC_INTERRUPTED).location;
}

/* False if the task has no user stack any more. */
static bool add_kernel_frames(struct resolver *resolver, const struct sample *sample)
{
	u64 value = kernel_value(resolver, sample->ip), flags = value;

	backtrace_add(&resolver->backtrace, location_of(value));
	for (u32 i = 0; i < sample->stack->kernel_chain_length; i++) {
		u64 addr = sample->stack->kernel_chain[i];

		value = kernel_value(resolver, addr - 1);
		/* An interrupted address is exact, and may be the first of its function. */
		if (value & KERNEL_IS_UNNAMED)
			value = kernel_value(resolver, addr);
		backtrace_add(&resolver->backtrace, location_of(value));
		flags |= value;
	}
	return !(flags & KERNEL_DROPS_USER_STACK);
}

static bool is_same_function(struct resolver *resolver, u32 first_id, u32 second_id)
{
	const struct location *first = resolver_location(resolver, first_id, DETAIL_FUNCTION);
	const struct location *second = resolver_location(resolver, second_id, DETAIL_FUNCTION);

	return first->module == second->module && first->twin == second->twin &&
	       (first->function == second->function || (first->unnamed && second->unnamed));
}

/*
 * Makes @leaf the innermost frame. A precise event names an instruction that ran just before the
 * interrupt whose registers were unwound, and in between there may have been a call or a return.
 */
static void put_precise_leaf(struct resolver *resolver, u32 leaf)
{
	struct backtrace *backtrace = &resolver->backtrace;
	u32 callers = backtrace->depth, replaced = 0;

	if (is_same_function(resolver, leaf, backtrace->locations[0]))
		replaced = 1;
	else if (callers > 1 && is_same_function(resolver, leaf, backtrace->locations[1]))
		replaced = 2;
	callers -= replaced;
	backtrace_add(backtrace, leaf); /* only to grow the array */
	memmove(backtrace->locations + 1, backtrace->locations + replaced, callers * sizeof(u32));
	backtrace->locations[0] = leaf;
	backtrace->depth = callers + 1;
}

static enum stack_end walk_user_frames(struct resolver *resolver, const struct sample *sample,
				       const struct isa *isa, u64 pc)
{
	struct pc_lookup lookup = pc_cache_lookup(&resolver->pc_cache);
	struct pc_info leaf = pc_cache_find(&resolver->pc_cache, pc, PC_INTERRUPTED);
	const struct sample_stack *stack = sample->stack;

	backtrace_add(&resolver->backtrace, leaf.location);
	/* The events of a perf.data may differ in their kind of stack. */
	if (resolver->call_graph == CALL_GRAPH_FP ||
	    (stack->user_chain_length && !stack->extent_count))
		return walk_chain(stack, isa, leaf, &lookup, &resolver->backtrace);
	return walk_snapshot(stack, isa, leaf, &lookup, &resolver->backtrace);
}

static enum stack_end add_user_frames(struct resolver *resolver, const struct sample *sample,
				      const struct sample_context *context)
{
	const struct sample_stack *stack = sample->stack;
	const struct isa *isa = isa_of_registers(stack->register_set);
	enum stack_end end;
	u64 pc;

	if (context->in_gap) {
		backtrace_add(&resolver->backtrace, LOCATION_ID_GAP + context->gap_cause);
		return STACK_END_GAP + context->gap_cause;
	}
	if (!isa || stack->register_count < isa->register_count) {
		if (sample->mode == MODE_USER)
			backtrace_add(&resolver->backtrace,
				      resolver_leaf(resolver, sample, context));
		return stack->register_set ? STACK_END_REGISTER_SET : STACK_END_NOT_RECORDED;
	}
	pc = stack->registers[isa->pc];
	pc_cache_begin_sample(&resolver->pc_cache, context->process, sample->time_ns, true);
	end = walk_user_frames(resolver, sample, isa, pc);
	if (sample->mode == MODE_USER && sample->ip != pc)
		put_precise_leaf(resolver, resolver_leaf(resolver, sample, context));
	return end;
}

static enum stack_end add_frames(struct resolver *resolver, const struct sample *sample,
				 const struct sample_context *context)
{
	if (!sample->stack || sample->mode > MODE_KERNEL) {
		backtrace_add(&resolver->backtrace, resolver_leaf(resolver, sample, context));
		return sample->mode == MODE_NOT_SAMPLED && resolver->call_graph ?
			       STACK_END_ROOT :
			       STACK_END_NOT_RECORDED;
	}
	if (sample->mode == MODE_KERNEL) {
		if (!add_kernel_frames(resolver, sample))
			return STACK_END_NO_USER_STACK;
		if (sample->stack->register_set == REGISTERS_NONE)
			return STACK_END_ROOT;
	}
	return add_user_frames(resolver, sample, context);
}

struct call_stack resolver_stack(struct resolver *resolver, const struct sample *sample,
				 const struct sample_context *context)
{
	enum stack_end end;

	resolver->backtrace.depth = 0;
	end = add_frames(resolver, sample, context);
	return (struct call_stack){ resolver->backtrace.locations, resolver->backtrace.depth, end };
}

GHashTable *resolver_files(const struct resolver *resolver)
{
	return binary_set_files(resolver->binaries);
}

struct binary *resolver_binary(struct resolver *resolver, const char *path,
			       const struct file_id *id)
{
	struct binary *binary = id ? binary_set_get(resolver->binaries, path, id) : NULL;

	return binary && binary_state(binary) == BINARY_FOUND ? binary : NULL;
}

u32 resolver_claimant(const struct resolver *resolver, const struct file_id *id)
{
	return resolver->capture_claimant ?: id ? id->claimant : 0;
}

u32 resolver_location_count(const struct resolver *resolver)
{
	return resolver->locations.entries->len;
}

const struct location *resolver_location(struct resolver *resolver, u32 id,
					 enum location_detail detail)
{
	return location_table_get(&resolver->locations, id, detail);
}

const struct location *resolver_function(struct resolver *resolver, u32 id)
{
	return location_table_function(&resolver->locations, id);
}

bool resolver_has_source(struct resolver *resolver, u32 id)
{
	return location_table_has_source(&resolver->locations, id);
}

u32 resolver_name_changes(const struct resolver *resolver)
{
	return resolver->locations.name_changes;
}
