// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/pc_cache.h"
#include "resolve/snapshot_unwinder.h"
#include "unwind/isa_list.h"
#include "unwind/walk.h"

struct snapshot_unwinder {
	struct binary_set *binaries;
	struct location_table locations;
	struct pc_cache pc_cache;
	struct backtrace backtrace;
	struct sample_stack unwound;
};

static void *unwinder_make(void *context)
{
	struct snapshot_unwinder *unwinder = g_new0(struct snapshot_unwinder, 1);
	const struct unwinder_inputs *inputs = context;

	unwinder->binaries = binary_set_new_like(inputs->binaries);
	location_table_init(&unwinder->locations);
	pc_cache_init(&unwinder->pc_cache, &unwinder->locations, unwinder->binaries);
	pc_cache_begin_capture(&unwinder->pc_cache, inputs->facts);
	return unwinder;
}

static void unwinder_free(void *context)
{
	struct snapshot_unwinder *unwinder = context;

	backtrace_deinit(&unwinder->backtrace);
	pc_cache_deinit(&unwinder->pc_cache);
	location_table_deinit(&unwinder->locations);
	binary_set_free(unwinder->binaries);
	g_free(unwinder);
}

/* Any other stack is left to the resolver, which may have a notice to give on the way. */
static bool is_settled(const struct sample_stack *stack, enum stack_end end)
{
	return end == STACK_END_ROOT || (end >= STACK_END_CUT_REQUEST &&
					 end <= STACK_END_OTHER_STACK && !stack->user_chain_length);
}

static const struct sample_stack *unwinder_unwind(void *context, const struct sample *sample,
						  const struct process *process)
{
	struct snapshot_unwinder *unwinder = context;
	struct backtrace *backtrace = &unwinder->backtrace;
	const struct sample_stack *stack = sample->stack;
	const struct isa *isa = isa_of_registers(stack->register_set);
	struct pc_lookup lookup;
	enum stack_end end;

	if (!isa || stack->register_count < isa->register_count ||
	    stack->traits & STACK_MIXED_REGISTERS)
		return NULL;
	pc_cache_begin_sample(&unwinder->pc_cache, process, sample->time_ns, true);
	lookup = pc_cache_lookup(&unwinder->pc_cache);
	backtrace->depth = 0;
	end = walk_from_leaf(stack, isa, &lookup, backtrace);
	if (!is_settled(stack, end))
		return NULL;
	unwinder->unwound = (struct sample_stack){
		.kernel_chain = stack->kernel_chain,
		.kernel_chain_length = stack->kernel_chain_length,
		.user_pc = stack->registers[isa->pc],
		.user_chain = backtrace->addrs + 1,
		.user_chain_length = backtrace->depth - 1,
		.register_set = stack->register_set,
		.cut = stack->cut,
		.traits = stack->traits,
		.form = STACK_UNWOUND,
		.chain_end = stack_end_to_stored(end),
		.is_from_snapshot = true,
	};
	return &unwinder->unwound;
}

struct unwinder_maker snapshot_unwinder_maker(struct unwinder_inputs *inputs)
{
	return (struct unwinder_maker){ unwinder_make, unwinder_unwind, unwinder_free, inputs };
}
