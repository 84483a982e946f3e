// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/resolver.h"

#include "base/file.h"
#include "resolve/chain_cache.h"
#include "resolve/kernel_names.h"
#include "resolve/locate/archive.h"
#include "resolve/precise/chain_repair.h"
#include "resolve/precise/kernel_skid.h"
#include "resolve/precise/latest_call.h"
#include "resolve/precise/mixed_walk.h"
#include "resolve/runtime/language_frames.h"
#include "resolve/snapshot_unwinder.h"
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
	struct placement placement;
	struct language_frames languages;
	struct backtrace backtrace;
	u32 gap; /* of the present stack */
	u64 stack_count;
	u64 chain_number; /* of the last stack that ended with just what @chains gave it */
	u32 shared;	  /* by the present stack and the one before */
	u32 capture_claimant;

	/* Of the capture. */
	enum call_graph call_graph;
	bool may_miss_interrupts; /* an exact sample has no stack only if its interrupt never came
				   */
	struct unwinder_inputs unwinder_inputs;
	struct chain_cache chains;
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
	placement_init(&resolver->placement, &resolver->pc_cache);
	language_frames_init(&resolver->languages, &resolver->pc_cache);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_clear_pointer(&resolver->kernel_names, kernel_names_free);
	table_deinit(&resolver->kernel_cache);
	chain_cache_clear(&resolver->chains);
	backtrace_deinit(&resolver->backtrace);
	language_frames_deinit(&resolver->languages);
	placement_deinit(&resolver->placement);
	pc_cache_deinit(&resolver->pc_cache);
	location_table_deinit(&resolver->locations);
	g_clear_pointer(&resolver->unwinder_inputs.binaries, binary_set_free);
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
	chain_cache_clear(&resolver->chains);
	resolver->call_graph = capture_facts(reader)->setup.call_graph;
	resolver->may_miss_interrupts =
		resolver->call_graph && !g_strcmp0(capture_facts(reader)->setup.source, "pmu");
	pc_cache_begin_capture(&resolver->pc_cache, capture_facts(reader));
	language_frames_begin_capture(&resolver->languages, capture_facts(reader));
}

void resolver_unwind_ahead(struct resolver *resolver, struct capture_reader *reader)
{
	struct unwinder_inputs *inputs = &resolver->unwinder_inputs;

	if (resolver->call_graph != CALL_GRAPH_RAW)
		return;
	g_clear_pointer(&inputs->binaries, binary_set_free);
	*inputs = (struct unwinder_inputs){ binary_set_new_like(resolver->binaries),
					    capture_facts(reader) };
	capture_select_unwinders(reader, snapshot_unwinder_maker(inputs));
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

static bool has_chain(const struct resolver *resolver, const struct sample_stack *stack)
{
	/* The events of a perf.data may differ in their kind of stack. */
	return resolver->call_graph == CALL_GRAPH_FP ||
	       (stack->form == STACK_AS_TAKEN && stack->user_chain_length && !stack->extent_count);
}

static u64 user_pc_of(const struct sample_stack *stack, const struct isa *isa)
{
	return stack->form == STACK_UNWOUND ? stack->user_pc : stack->registers[isa->pc];
}

/* The collector has found the frames, so no rule is read. */
static enum stack_end add_unwound_frames(struct resolver *resolver,
					 const struct sample_stack *stack)
{
	u32 shared = chain_cache_add(&resolver->chains, &resolver->pc_cache, stack,
				     &resolver->backtrace);

	resolver->shared = resolver->chain_number + 1 == resolver->stack_count ? shared : 0;
	resolver->chain_number = resolver->stack_count;
	return stack_end_from_stored(stack->chain_end);
}

static bool frame_is_in(struct resolver *resolver, u32 from_root, const char *function)
{
	const struct backtrace *backtrace = &resolver->backtrace;

	return backtrace->depth > from_root &&
	       g_str_equal(resolver_location(resolver,
					     backtrace->locations[backtrace->depth - 1 - from_root],
					     DETAIL_FUNCTION)
				   ->function,
			   function);
}

/*
 * The chain that carries on past a partial snapshot mostly stops in the C library's start-up code,
 * which keeps no frame pointer. Then none of the program's own frames is missing.
 */
static enum stack_end end_after_chain(struct resolver *resolver, const struct sample_stack *stack,
				      enum stack_end end)
{
	if (end >= STACK_END_CUT_REQUEST && end <= STACK_END_CUT_FAULT &&
	    stack->user_chain_length && !stack->is_from_snapshot &&
	    (frame_is_in(resolver, 1, "main") || frame_is_in(resolver, 0, "start_thread")))
		return STACK_END_CHAIN;
	return end;
}

static enum stack_end walk_user_frames(struct resolver *resolver, const struct sample *sample,
				       const struct isa *isa)
{
	const struct sample_stack *stack = sample->stack;
	struct pc_lookup lookup;
	struct pc_info leaf;

	if (stack->form == STACK_UNWOUND)
		return end_after_chain(resolver, stack, add_unwound_frames(resolver, stack));
	lookup = pc_cache_lookup(&resolver->pc_cache);
	if (!has_chain(resolver, stack))
		return end_after_chain(resolver, stack,
				       walk_from_leaf(stack, isa, &lookup, &resolver->backtrace));
	leaf = pc_cache_find(&resolver->pc_cache, stack->registers[isa->pc], PC_INTERRUPTED);
	backtrace_add(&resolver->backtrace, leaf.location);
	return walk_chain(stack, isa, leaf, &lookup, &resolver->backtrace);
}

/* The end of a stack that reached @end, and whose user frames start at number @first. */
static enum stack_end end_with_gaps(const struct backtrace *backtrace, u32 first,
				    enum stack_end end)
{
	for (u32 i = first; i < MIN(backtrace->depth, first + 2 * SKID_FRAMES + 1); i++)
		if (backtrace->locations[i] == LOCATION_ID_UNKNOWN_CALLERS &&
		    !stack_end_is_early(end))
			return STACK_END_FRAMELESS;
	return end;
}

/* The user stack of a sample whose address may be from before its interrupt. */
static enum stack_end walk_precise(struct resolver *resolver, const struct sample *sample,
				   const struct isa *isa)
{
	const struct sample_stack *stack = sample->stack;
	struct placement *placement = &resolver->placement;
	struct backtrace *backtrace = &resolver->backtrace;
	u64 pc = user_pc_of(stack, isa);
	struct pc_info exact = pc_cache_find(&resolver->pc_cache, sample->ip, PC_INTERRUPTED);
	enum stack_end end;

	if (stack->traits & STACK_MIXED_REGISTERS && stack->form != STACK_UNWOUND)
		return mixed_walk(placement, sample, isa, backtrace);
	end = walk_user_frames(resolver, sample, isa);
	if (has_chain(resolver, stack) && !isa_has_link(isa))
		chain_repair(&placement->calls, backtrace, 0,
			     !(stack->traits & STACK_CHAIN_OF_CALLS));
	if ((stack->traits & STACK_NO_SKID &&
	     placement_undo_step(placement, backtrace, exact.location, pc)) ||
	    placement_undo_skid(placement, backtrace, exact.location))
		return end_with_gaps(backtrace, 0, end);
	/* What the interrupt's own stack lacks may be just what would have placed it. */
	if (!exact.rule || exact.rule->kind == RULE_NO_BINARY)
		end = exact.rule ? STACK_END_NO_BINARY : STACK_END_NO_MAPPING;
	else if (!stack_end_is_early(end) || backtrace->depth > 2)
		end = STACK_END_SKID;
	return placement_alone(placement, backtrace, exact.location, end);
}

/* The user frames below a precise sample in the kernel. */
static enum stack_end walk_below_kernel(struct resolver *resolver, const struct sample *sample,
					const struct isa *isa)
{
	struct static_calls *calls = &resolver->placement.calls;
	struct backtrace *backtrace = &resolver->backtrace;
	const struct sample_stack *stack = sample->stack;
	u32 first = backtrace->depth;
	enum stack_end end = walk_user_frames(resolver, sample, isa);

	if (has_chain(resolver, stack)) {
		chain_repair(calls, backtrace, first, !(stack->traits & STACK_CHAIN_OF_CALLS));
		return end_with_gaps(backtrace, first, end);
	}
	/* In the entry code, perf takes the user registers of the entry before. */
	if (stack->kernel_chain_length < KERNEL_DEPTH_PAST_ENTRY &&
	    (stack_end_is_astray(end) || !chain_holds(calls, backtrace, first))) {
		backtrace->depth = first;
		return STACK_END_SKID_MODE;
	}
	return end;
}

/* Only a precise sample can lack the registers of the mode that it is in. */
static enum stack_end walk_without_registers(struct resolver *resolver, const struct sample *sample,
					     const struct sample_context *context)
{
	enum stack_end end =
		sample->stack->register_set ? STACK_END_REGISTER_SET : STACK_END_NOT_RECORDED;
	u32 leaf;

	if (sample->mode != MODE_USER)
		return end;
	leaf = resolver_leaf(resolver, sample, context);
	if (!sample->stack->register_set && (sample->exact || sample->stack->traits))
		return placement_alone(&resolver->placement, &resolver->backtrace, leaf,
				       STACK_END_SKID_MODE);
	backtrace_add(&resolver->backtrace, leaf);
	return end;
}

static enum stack_end add_native_frames(struct resolver *resolver, const struct sample *sample,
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
	if (!isa || (stack->form != STACK_UNWOUND && stack->register_count < isa->register_count))
		return walk_without_registers(resolver, sample, context);
	pc = user_pc_of(stack, isa);
	pc_cache_begin_sample(&resolver->pc_cache, context->process, sample->time_ns, true);
	if (sample->mode == MODE_USER && (sample->exact || stack->traits || sample->ip != pc))
		end = walk_precise(resolver, sample, isa);
	else if (stack->traits & STACK_KERNEL_INTERRUPT)
		end = walk_below_kernel(resolver, sample, isa);
	else
		return walk_user_frames(resolver, sample, isa);
	/* Those two may have changed any frame. */
	resolver->chain_number = resolver->shared = 0;
	return end;
}

static __attribute__((noinline)) enum stack_end
add_language_frames(struct resolver *resolver, const struct sample *sample,
		    const struct sample_context *context)
{
	struct sample_stack stack = language_frames_strip(&resolver->languages, sample->stack);
	struct sample native = *sample;
	u32 first = resolver->backtrace.depth;
	enum stack_end end;

	native.stack = &stack;
	end = add_native_frames(resolver, &native, context);
	if (!context->in_gap && isa_of_registers(stack.register_set))
		resolver->gap = language_frames_splice(
			&resolver->languages, sample->stack, &resolver->backtrace, first,
			resolver->chain_number != resolver->stack_count);
	resolver->chain_number = resolver->shared = 0;
	return end;
}

static enum stack_end add_user_frames(struct resolver *resolver, const struct sample *sample,
				      const struct sample_context *context)
{
	return G_UNLIKELY(sample->stack->traits & STACK_HAS_RUNTIME) ?
		       add_language_frames(resolver, sample, context) :
		       add_native_frames(resolver, sample, context);
}

static enum stack_end add_kernel_and_user_frames(struct resolver *resolver,
						 const struct sample *sample,
						 const struct sample_context *context)
{
	struct backtrace *backtrace = &resolver->backtrace;
	bool has_user_stack = add_kernel_frames(resolver, sample);
	enum stack_end kernel_end = STACK_END_ROOT, end;

	if (sample->stack->traits & STACK_KERNEL_INTERRUPT)
		kernel_end = kernel_skid_undo(&resolver->locations, backtrace,
					      sample->stack->traits & STACK_NO_SKID);
	if (stack_end_is_early(kernel_end))
		return kernel_end;
	if (!has_user_stack || sample->stack->register_set == REGISTERS_NONE)
		return kernel_end ?: has_user_stack ? STACK_END_ROOT : STACK_END_NO_USER_STACK;
	end = add_user_frames(resolver, sample, context);
	return stack_end_is_early(end) ? end : kernel_end ?: end;
}

static enum stack_end add_frames(struct resolver *resolver, const struct sample *sample,
				 const struct sample_context *context)
{
	if (!sample->stack && sample->exact && resolver->may_miss_interrupts)
		return placement_alone(&resolver->placement, &resolver->backtrace,
				       resolver_leaf(resolver, sample, context),
				       STACK_END_NO_INTERRUPT);
	if (!sample->stack || sample->mode > MODE_KERNEL) {
		backtrace_add(&resolver->backtrace, resolver_leaf(resolver, sample, context));
		return sample->mode == MODE_NOT_SAMPLED && resolver->call_graph ?
			       STACK_END_ROOT :
			       STACK_END_NOT_RECORDED;
	}
	if (sample->mode == MODE_KERNEL)
		return add_kernel_and_user_frames(resolver, sample, context);
	return add_user_frames(resolver, sample, context);
}

struct call_stack resolver_stack(struct resolver *resolver, const struct sample *sample,
				 const struct sample_context *context)
{
	enum stack_end end;

	resolver->backtrace.depth = resolver->shared = resolver->gap = 0;
	resolver->stack_count++;
	end = add_frames(resolver, sample, context);
	if (G_UNLIKELY(resolver->locations.interpreters.count) && !resolver->gap && sample->stack)
		resolver->gap = language_frames_check(&resolver->languages, &resolver->backtrace);
	return (struct call_stack){ resolver->backtrace.locations,
				    resolver->backtrace.depth,
				    end,
				    resolver->gap,
				    resolver->shared,
				    resolver->stack_count };
}

const struct language_gap *resolver_gap(const struct resolver *resolver, u32 gap)
{
	return &g_array_index(resolver->languages.gaps, struct language_gap, gap - 1);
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
