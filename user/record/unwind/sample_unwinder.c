// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/sample_unwinder.h"

#include "record/source/stack_copy.h"
#include "unwind/crossing/task_stack.h"
#include "unwind/isa_list.h"
#include "unwind/walk.h"

void sample_unwinder_init(struct sample_unwinder *unwinder, struct live_code *code)
{
	unwinder->pruned_chain = g_array_new(FALSE, FALSE, sizeof(u64));
	live_lookup_init(&unwinder->lookup, code);
}

void sample_unwinder_deinit(struct sample_unwinder *unwinder)
{
	live_lookup_deinit(&unwinder->lookup);
	buffer_deinit(&unwinder->pruned);
	g_array_unref(unwinder->pruned_chain);
	backtrace_deinit(&unwinder->backtrace);
}

static const struct isa *isa_of_stack(const struct sample_stack *stack)
{
	const struct isa *isa = isa_of_registers(stack->register_set);

	return isa && stack->register_count >= isa->register_count ? isa : NULL;
}

void sample_unwinder_update_horizon(struct sample_unwinder *unwinder)
{
	unwinder->horizon = live_code_update(unwinder->lookup.code);
	unwinder->is_horizon_fresh = true;
}

/* After live_lookup_begin(). Sets @to, whose chain lasts until the next walk. Returns
 * the misses. */
static inline u8 walk(struct sample_unwinder *unwinder, const struct sample *sample,
		      const struct isa *isa, struct sample_stack *to)
{
	struct backtrace *backtrace = &unwinder->backtrace;
	struct live_lookup *lookup = &unwinder->lookup;
	enum stack_end end;

	backtrace->depth = 0;
	end = walk_from_leaf(sample->stack, isa, &lookup->walk, backtrace);
	if (G_UNLIKELY(backtrace->depth > SAMPLE_MAX_USER_CHAIN)) {
		backtrace->depth = SAMPLE_MAX_USER_CHAIN;
		end = STACK_END_CUT_SOURCE;
	}
	to->user_pc = sample->stack->registers[isa->pc];
	to->user_chain = backtrace->addrs + 1;
	to->user_chain_length = backtrace->depth - 1;
	to->chain_end = stack_end_to_stored(end);
	if (G_LIKELY(end == STACK_END_ROOT))
		return lookup->misses & ~MISS_MAPPING;
	unwinder->has_met_fault |= end == STACK_END_CUT_FAULT;
	/* Only the names of generated code tell whether the link register is the frame's own. */
	return lookup->misses | (end == STACK_END_JIT_FRAME && isa_has_link(isa) ? MISS_FINAL : 0);
}

static inline enum unwind_outcome outcome_of(const struct sample_unwinder *unwinder,
					     const struct sample *sample, u8 misses)
{
	if (G_LIKELY(!misses))
		return OUTCOME_UNWOUND;
	if (misses & MISS_PENDING)
		return OUTCOME_AWAITS_RULE;
	if (misses & MISS_MAPPING && sample->time_ns > unwinder->horizon.complete_ns)
		return OUTCOME_AWAITS_MAPPING;
	return misses & MISS_FINAL ? OUTCOME_FOR_READER : OUTCOME_UNWOUND;
}

/* Which reading of such registers is right takes the code's flow to tell. */
static bool has_mixed_registers(const struct sample *sample)
{
	return sample->stack->traits & STACK_MIXED_REGISTERS && sample->mode == MODE_USER;
}

/* Lets the runtimes add to the chain in @to. */
static void chain_complete(struct sample_unwinder *unwinder, const struct sample *sample,
			   struct sample_stack *to)
{
	struct backtrace *backtrace = &unwinder->backtrace;
	struct runtime_stack stack = { sample, backtrace, to->user_pc,
				       stack_end_from_stored(to->chain_end) };

	live_process_complete(unwinder->lookup.process, &stack);
	to->user_chain = backtrace->addrs + 1;
	to->user_chain_length = MIN(backtrace->depth - 1, SAMPLE_MAX_USER_CHAIN);
	to->chain_end = stack_end_to_stored(stack.end);
	for (u32 i = 0; i < to->user_chain_length && !(to->traits & STACK_HAS_RUNTIME); i++)
		to->traits |= chain_is_runtime(to->user_chain[i]) ? STACK_HAS_RUNTIME : 0;
}

static bool has_language_frame(const struct sample_stack *stack)
{
	for (u32 i = 0; i < stack->user_chain_length; i++)
		if (chain_is_runtime(stack->user_chain[i]) && !(stack->user_chain[i] & GAP_ID_BIT))
			return true;
	return false;
}

/* A runtime's frames can be found only now, so they count for more than what the reader
 * could add. */
static bool needs_runtime(const struct live_lookup *lookup, const struct sample *sample,
			  const struct sample_stack *unwound)
{
	if (has_mixed_registers(sample))
		return lookup->has_left_generated &&
		       stack_end_from_stored(unwound->chain_end) == STACK_END_ROOT;
	if (task_stack_of(sample->stack).other.size &&
	    stack_end_from_stored(unwound->chain_end) == STACK_END_ROOT)
		return true;
	return lookup->has_left_generated ||
	       (sample->stack->walked_count && has_language_frame(unwound));
}

static __attribute__((noinline)) enum unwind_outcome
unwind_in_process(struct sample_unwinder *unwinder, const struct sample *sample,
		  const struct isa *isa, struct sample_stack *to)
{
	struct live_lookup *lookup = &unwinder->lookup;
	enum unwind_outcome outcome;

	live_process_lock(lookup->process);
	live_process_absorb(lookup->process, sample);
	lookup->walk.wants_sps = sample->stack->walked_count;
	outcome = outcome_of(unwinder, sample, walk(unwinder, sample, isa, to));
	lookup->walk.wants_sps = false;
	if (outcome == OUTCOME_UNWOUND ? has_mixed_registers(sample) : unwinder->is_giving_up)
		outcome = OUTCOME_FOR_READER;
	if (outcome <= OUTCOME_FOR_READER)
		chain_complete(unwinder, sample, to);
	live_process_unlock(lookup->process);
	return outcome == OUTCOME_FOR_READER && needs_runtime(lookup, sample, to) ?
		       OUTCOME_UNWOUND :
		       outcome;
}

enum unwind_outcome sample_unwind(struct sample_unwinder *unwinder, const struct sample *sample,
				  struct sample_stack *to)
{
	const struct sample_stack *from = sample->stack;
	const struct isa *isa = isa_of_stack(from);

	*to = (struct sample_stack){
		.kernel_chain = from->kernel_chain,
		.kernel_chain_length = from->kernel_chain_length,
		.register_set = from->register_set,
		.cut = from->cut,
		.traits = from->traits,
		.form = STACK_UNWOUND,
	};
	if (!isa)
		return OUTCOME_UNWOUND;
	if (G_UNLIKELY(sample->time_ns > unwinder->horizon.known_ns)) {
		/* What a heap walk has given may build on what it gave for a sample that waits. */
		if (!unwinder->is_horizon_fresh &&
		    !(from->walked_count && unwinder->awaits_mapping))
			sample_unwinder_update_horizon(unwinder);
		if (sample->time_ns > unwinder->horizon.known_ns)
			return OUTCOME_AWAITS_MAPPING;
	}
	live_lookup_begin(&unwinder->lookup, sample);
	if (G_UNLIKELY(unwinder->lookup.process))
		return unwind_in_process(unwinder, sample, isa, to);
	if (G_UNLIKELY(has_mixed_registers(sample)))
		return OUTCOME_FOR_READER;
	return outcome_of(unwinder, sample, walk(unwinder, sample, isa, to));
}

/* The reader cannot place frames in a pruned stack, but it counts the gaps that follow
 * its chain. */
static void gaps_append(struct sample_unwinder *unwinder, struct sample_stack *stack,
			const struct sample_stack *unwound)
{
	GArray *chain = g_array_set_size(unwinder->pruned_chain, 0);

	g_array_append_vals(chain, stack->user_chain, stack->user_chain_length);
	for (u32 i = 0; i < unwound->user_chain_length; i++)
		if (chain_is_runtime(unwound->user_chain[i]))
			g_array_append_val(chain, unwound->user_chain[i]);
	stack->user_chain = (void *)chain->data;
	stack->user_chain_length = MIN(chain->len, SAMPLE_MAX_USER_CHAIN);
	stack->traits |= STACK_HAS_RUNTIME;
}

const struct sample_stack *sample_prune(struct sample_unwinder *unwinder,
					const struct sample *sample,
					const struct sample_stack *unwound)
{
	struct sample_stack *stack;

	buffer_reserve(&unwinder->pruned, stack_copy_size(sample->stack));
	stack = stack_copy(unwinder->pruned.bytes, sample->stack);
	live_lookup_begin(&unwinder->lookup, sample);
	stack_prune(stack, isa_of_stack(stack), live_lookup_code(&unwinder->lookup));
	if (unwound && unwound->traits & STACK_HAS_RUNTIME)
		gaps_append(unwinder, stack, unwound);
	return stack;
}

bool sample_lacks_code(struct sample_unwinder *unwinder, const struct sample *sample)
{
	struct sample_stack unwound;

	if (sample->time_ns > unwinder->horizon.complete_ns)
		sample_unwinder_update_horizon(unwinder);
	if (sample->time_ns <= unwinder->horizon.complete_ns)
		return false;
	live_lookup_begin(&unwinder->lookup, sample);
	/* No runtime is asked, so this takes no lock. */
	unwinder->lookup.process = NULL;
	return walk(unwinder, sample, isa_of_stack(sample->stack), &unwound) & MISS_MAPPING;
}
