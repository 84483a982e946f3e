// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/live_unwinder.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "linux/stack/stack_top.h"
#include "linux/stack/untouched_pages.h"
#include "record/source/stack_copy.h"
#include "record/unwind/live_lookup.h"
#include "record/unwind/sample_queue.h"
#include "unwind/isa_list.h"
#include "unwind/walk.h"

/* Within a batch, the queue is tended after this many samples have begun to wait. */
#define WAITS_PER_TEND 128
/*
 * A round of questions wakes two threads, which costs as much as unwinding a hundred samples. So
 * they gather until the queue is this full, in percent, and the answers are fetched with the next
 * batch unless it is fuller still.
 */
#define ASKING_FILL 12
#define EAGER_FILL 40
/* In one round, for so many samples. Their callers are mostly those of the rest. */
#define MAX_GUESSES 32
/*
 * Pruning would cost a stack its callers in code that is not known yet. So a full queue may hold up
 * the draining for mappings: for this long at a stretch, and one part in so many of all time.
 */
#define MAX_STALL_NS (50 * NS_PER_MS)
#define STALL_DIVISOR 20
#define STALL_STEP_US 250

enum outcome {
	OUTCOME_UNWOUND,
	OUTCOME_FOR_READER,
	OUTCOME_AWAITS_RULE,
	OUTCOME_AWAITS_MAPPING,
};

struct live_unwinder {
	struct capture_stream *stream;
	struct loop *loop;
	struct live_horizon horizon;
	bool is_horizon_fresh; /* it was updated in this batch */
	struct backtrace backtrace;
	struct buffer pruned;
	GArray *pruned_chain;

	struct sample_queue queue;
	u64 mark;
	u32 new_waits;
	bool awaits_mapping;
	bool is_giving_up;
	u64 stall_paid_ns; /* when the stalls so far will have been made up for */

	struct live_lookup lookup;
};

static const struct isa *isa_of_stack(const struct sample_stack *stack)
{
	const struct isa *isa = isa_of_registers(stack->register_set);

	return isa && stack->register_count >= isa->register_count ? isa : NULL;
}

static void horizon_update(struct live_unwinder *unwinder)
{
	unwinder->horizon = live_code_update(unwinder->lookup.code);
	unwinder->is_horizon_fresh = true;
}

/* After live_lookup_begin(). Sets @to, whose chain lasts until the next walk. Returns the misses.
 */
static inline u8 walk(struct live_unwinder *unwinder, const struct sample *sample,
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
	if (end == STACK_END_CUT_FAULT)
		untouched_pages_read(sample);
	/* Only the names of generated code tell whether the link register is the frame's own. */
	return lookup->misses | (end == STACK_END_JIT_FRAME && isa_has_link(isa) ? MISS_FINAL : 0);
}

static inline enum outcome outcome_of(const struct live_unwinder *unwinder,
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
static void chain_complete(struct live_unwinder *unwinder, const struct sample *sample,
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

/* A runtime's frames can be found only now, so they count for more than what the reader could add.
 */
static bool needs_runtime(const struct live_lookup *lookup, const struct sample *sample,
			  const struct sample_stack *unwound)
{
	if (has_mixed_registers(sample))
		return lookup->has_left_generated &&
		       stack_end_from_stored(unwound->chain_end) == STACK_END_ROOT;
	return lookup->has_left_generated ||
	       (sample->stack->walked_count && unwound->traits & STACK_HAS_RUNTIME);
}

static __attribute__((noinline)) enum outcome unwind_in_process(struct live_unwinder *unwinder,
								const struct sample *sample,
								const struct isa *isa,
								struct sample_stack *to)
{
	struct live_lookup *lookup = &unwinder->lookup;
	enum outcome outcome;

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

static inline enum outcome unwind(struct live_unwinder *unwinder, const struct sample *sample,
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
			horizon_update(unwinder);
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

/* The reader cannot place frames in a pruned stack, but it counts the gaps that follow its chain.
 */
static void gaps_append(struct live_unwinder *unwinder, struct sample_stack *stack,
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

/* The result is valid until the next call. @unwound is as far as a walk has come, or NULL. */
static const struct sample_stack *prune(struct live_unwinder *unwinder, const struct sample *sample,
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

/* What to store of the sample's stack, in @unwound or elsewhere; NULL if it has to wait. */
static inline const struct sample_stack *stack_of(struct live_unwinder *unwinder,
						  const struct sample *sample, enum outcome outcome,
						  const struct sample_stack *unwound)
{
	if (G_LIKELY(outcome == OUTCOME_UNWOUND))
		return unwound;
	unwinder->awaits_mapping |= outcome == OUTCOME_AWAITS_MAPPING;
	return outcome == OUTCOME_FOR_READER ? prune(unwinder, sample, unwound) : NULL;
}

static inline void write_out(struct live_unwinder *unwinder, const struct sample *sample,
			     const struct record *interval)
{
	struct record record;

	if (!interval) {
		capture_stream_sample(unwinder->stream, sample);
		return;
	}
	record = *interval;
	record.interval.sample = *sample;
	capture_stream_write(unwinder->stream, &record);
}

static void queue_write_out(struct live_unwinder *unwinder)
{
	struct sample_queue *queue = &unwinder->queue;

	while (!sample_queue_is_empty(queue)) {
		const struct queued_sample *entry = sample_queue_at(queue, queue->head);

		if (entry->is_waiting)
			break;
		if (entry->interval)
			write_out(unwinder, &entry->sample, entry->interval);
		sample_queue_pop(queue);
	}
}

/* Intervals keep their order. Samples need none, so they neither wait for nor hold up others. */
static void entry_finish(struct live_unwinder *unwinder, struct queued_sample *entry,
			 const struct sample_stack *stack)
{
	struct sample finished = entry->sample;

	finished.stack = stack;
	if (!entry->interval)
		write_out(unwinder, &finished, NULL);
	sample_queue_finish(&unwinder->queue, entry, entry->interval ? stack : NULL);
}

static enum outcome entry_retry(struct live_unwinder *unwinder, struct queued_sample *entry)
{
	struct sample_stack unwound;
	enum outcome outcome = unwind(unwinder, &entry->sample, &unwound);
	const struct sample_stack *stack = stack_of(unwinder, &entry->sample, outcome, &unwound);

	if (stack)
		entry_finish(unwinder, entry, stack);
	return outcome;
}

static void queue_retry(struct live_unwinder *unwinder, bool has_answers)
{
	struct sample_queue *queue = &unwinder->queue;
	u32 guesses = has_answers ? MAX_GUESSES : 0;

	if (unwinder->awaits_mapping)
		horizon_update(unwinder);
	unwinder->awaits_mapping = false;
	for (u64 number = queue->head; number < queue->tail; number++) {
		struct queued_sample *entry = sample_queue_at(queue, number);

		if (!entry->is_waiting || entry_retry(unwinder, entry) != OUTCOME_AWAITS_RULE)
			continue;
		/* A walk finds one unknown caller in a round, and a stack may have hundreds. */
		if (guesses && !entry->has_guessed && unwinder->backtrace.depth > 1) {
			live_lookup_guess(&unwinder->lookup, entry->sample.stack);
			entry->has_guessed = true;
			guesses--;
		}
	}
	queue_write_out(unwinder);
}

static void questions_send(struct live_unwinder *unwinder)
{
	struct rule_client *rules = unwinder->lookup.rules;
	const struct sample_queue *queue = &unwinder->queue;
	u32 fill = sample_queue_fill(queue);
	bool is_eager = fill >= EAGER_FILL || queue->head < unwinder->mark;

	if (is_eager || fill >= ASKING_FILL || rule_client_has_met_file(rules))
		rule_client_ask(rules, is_eager);
}

void live_unwinder_tend(struct live_unwinder *unwinder)
{
	bool has_answers = rule_client_receive(unwinder->lookup.rules);

	live_lookup_refresh(&unwinder->lookup);
	if (has_answers || unwinder->awaits_mapping)
		queue_retry(unwinder, has_answers);
	questions_send(unwinder);
	unwinder->new_waits = 0;
	unwinder->is_horizon_fresh = false;
}

void live_unwinder_hurry(struct live_unwinder *unwinder)
{
	if (sample_queue_is_empty(&unwinder->queue))
		return;
	rule_client_ask(unwinder->lookup.rules, true);
	if (unwinder->awaits_mapping)
		live_code_hurry(unwinder->lookup.code);
}

static void answers_ready(void *context)
{
	struct live_unwinder *unwinder = context;

	rule_client_acknowledge(unwinder->lookup.rules);
	live_unwinder_tend(unwinder);
}

/* Ends the wait of the queue's first entry, whatever it still lacks. */
static void head_give_up(struct live_unwinder *unwinder)
{
	struct queued_sample *entry = sample_queue_at(&unwinder->queue, unwinder->queue.head);

	unwinder->is_giving_up = true;
	entry_retry(unwinder, entry);
	unwinder->is_giving_up = false;
	if (entry->is_waiting)
		entry_finish(unwinder, entry, prune(unwinder, &entry->sample, NULL));
	queue_write_out(unwinder);
}

/* Whether @sample leads out of the code that is known so far, while more may turn up. */
static bool lacks_code(struct live_unwinder *unwinder, const struct sample *sample)
{
	struct sample_stack unwound;

	if (sample->time_ns > unwinder->horizon.complete_ns)
		horizon_update(unwinder);
	if (sample->time_ns <= unwinder->horizon.complete_ns)
		return false;
	live_lookup_begin(&unwinder->lookup, sample);
	/* No runtime is asked, so this takes no lock. */
	unwinder->lookup.process = NULL;
	return walk(unwinder, sample, isa_of_stack(sample->stack), &unwound) & MISS_MAPPING;
}

static bool stall(struct live_unwinder *unwinder)
{
	u64 start_ns = monotonic_ns(), paid_ns = MAX(unwinder->stall_paid_ns, start_ns);

	if (paid_ns - start_ns >= STALL_DIVISOR * MAX_STALL_NS)
		return false;
	live_code_hurry(unwinder->lookup.code);
	g_usleep(STALL_STEP_US);
	unwinder->stall_paid_ns = paid_ns + (STALL_DIVISOR + 1) * (monotonic_ns() - start_ns);
	return true;
}

static void room_make(struct live_unwinder *unwinder)
{
	struct sample_queue *queue = &unwinder->queue;

	while (sample_queue_is_full(queue))
		if (!lacks_code(unwinder, &sample_queue_at(queue, queue->head)->sample) ||
		    !stall(unwinder))
			head_give_up(unwinder);
}

static __attribute__((noinline)) void enqueue(struct live_unwinder *unwinder,
					      const struct sample *sample,
					      const struct record *interval, bool is_waiting)
{
	sample_queue_push(&unwinder->queue, sample, interval, is_waiting);
	unwinder->new_waits += is_waiting;
	if (unwinder->new_waits == WAITS_PER_TEND)
		live_unwinder_tend(unwinder);
	room_make(unwinder);
}

static inline void pass_on(struct live_unwinder *unwinder, const struct sample *sample,
			   const struct sample_stack *stack, const struct record *interval)
{
	struct sample finished = *sample;

	finished.stack = stack;
	if (interval && !sample_queue_is_empty(&unwinder->queue))
		enqueue(unwinder, &finished, interval, false);
	else
		write_out(unwinder, &finished, interval);
}

static inline void add_trimmed(struct live_unwinder *unwinder, const struct sample *sample,
			       const struct record *interval)
{
	struct sample_stack unwound;
	const struct sample_stack *stack =
		stack_of(unwinder, sample, unwind(unwinder, sample, &unwound), &unwound);

	if (G_LIKELY(stack))
		pass_on(unwinder, sample, stack, interval);
	else
		enqueue(unwinder, sample, interval, true);
}

/* A walk that reaches the root, or the end of the copy, has shown where the stack's top is. */
static bool has_shown_top(const struct sample_stack *given, struct sample_stack *unwound)
{
	enum stack_end end = stack_end_from_stored(unwound->chain_end);

	if (end == STACK_END_ROOT)
		unwound->cut = STACK_WHOLE;
	return end == STACK_END_ROOT || (given->cut != STACK_WHOLE && !given->user_chain_length &&
					 end == stack_end_of_cut(given->cut));
}

/* The search for the top reads all of a stack's bytes, so it comes only after a walk has failed. */
static void add_untrimmed(struct live_unwinder *unwinder, const struct sample *given,
			  const struct record *interval)
{
	struct sample_stack stack = *given->stack, unwound;
	struct sample sample = *given;
	struct stack_extent extent = *stack.extents;
	enum outcome outcome;

	sample.stack = &stack;
	stack.user_chain_length = 0;
	outcome = unwind(unwinder, &sample, &unwound);
	if (G_LIKELY(outcome == OUTCOME_UNWOUND) && has_shown_top(given->stack, &unwound)) {
		pass_on(unwinder, &sample, &unwound, interval);
		return;
	}
	stack = *given->stack;
	stack.extents = &extent;
	stack_top_trim_snapshot(&sample, &stack, &extent);
	/* Waiting for the walk to get there would cost the samples that are taken meanwhile. */
	if (stack.cut == STACK_CUT_FAULT && outcome != OUTCOME_UNWOUND)
		untouched_pages_read(&sample);
	if (outcome == OUTCOME_AWAITS_RULE && stack.extent_count)
		enqueue(unwinder, &sample, interval, true);
	else
		add_trimmed(unwinder, &sample, interval);
}

static inline void add(struct live_unwinder *unwinder, const struct sample *sample,
		       const struct record *interval)
{
	if (!sample->stack)
		pass_on(unwinder, sample, NULL, interval);
	else if (sample->stack->is_untrimmed)
		add_untrimmed(unwinder, sample, interval);
	else
		add_trimmed(unwinder, sample, interval);
}

void live_unwinder_add_sample(struct live_unwinder *unwinder, const struct sample *sample)
{
	add(unwinder, sample, NULL);
}

void live_unwinder_add_interval(struct live_unwinder *unwinder, const struct record *record)
{
	struct sample sample = record->interval.sample;
	struct sample_stack stack;

	if (sample.stack) {
		stack = *sample.stack;
		stack.is_from_proc = record->interval.flags & INTERVAL_FROM_PROC;
		sample.stack = &stack;
	}
	add(unwinder, &sample, record);
}

void live_unwinder_mark(struct live_unwinder *unwinder)
{
	unwinder->mark = unwinder->queue.tail;
	/* An idle worker must not keep rules that the others have dropped. */
	live_lookup_refresh(&unwinder->lookup);
}

bool live_unwinder_reach_mark(struct live_unwinder *unwinder, u64 deadline_ns)
{
	if (unwinder->queue.head < unwinder->mark)
		live_unwinder_tend(unwinder);
	if (unwinder->awaits_mapping)
		live_code_hurry(unwinder->lookup.code);
	while (unwinder->queue.head < unwinder->mark && monotonic_ns() >= deadline_ns)
		head_give_up(unwinder);
	return unwinder->queue.head >= unwinder->mark;
}

struct live_unwinder *live_unwinder_new(struct live_code *code, struct capture_stream *stream,
					struct loop *loop)
{
	struct live_unwinder *unwinder = g_new0(struct live_unwinder, 1);

	unwinder->stream = stream;
	unwinder->loop = loop;
	unwinder->pruned_chain = g_array_new(FALSE, FALSE, sizeof(u64));
	live_lookup_init(&unwinder->lookup, code);
	loop_watch(loop, rule_client_fd(unwinder->lookup.rules), answers_ready, unwinder);
	return unwinder;
}

void live_unwinder_free(struct live_unwinder *unwinder)
{
	loop_unwatch(unwinder->loop, rule_client_fd(unwinder->lookup.rules));
	live_lookup_deinit(&unwinder->lookup);
	sample_queue_deinit(&unwinder->queue);
	buffer_deinit(&unwinder->pruned);
	g_array_unref(unwinder->pruned_chain);
	backtrace_deinit(&unwinder->backtrace);
	g_free(unwinder);
}
