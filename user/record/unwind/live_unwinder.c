// SPDX-License-Identifier: GPL-2.0-only
#include "record/unwind/live_unwinder.h"

#include "base/clock.h"
#include "linux/stack/stack_top.h"
#include "linux/stack/untouched_pages.h"
#include "record/unwind/sample_queue.h"
#include "record/unwind/sample_unwinder.h"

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

struct live_unwinder {
	struct capture_stream *stream;
	struct loop *loop;
	bool stops_at_absent_pages; /* the source does */

	struct sample_queue queue;
	u64 mark;
	u32 new_waits;
	u64 stall_paid_ns; /* when the stalls so far will have been made up for */

	struct sample_unwinder one;
};

static inline void fault_heed(struct live_unwinder *unwinder, const struct sample *sample)
{
	if (G_LIKELY(!unwinder->one.has_met_fault))
		return;
	unwinder->one.has_met_fault = false;
	if (unwinder->stops_at_absent_pages)
		untouched_pages_read(sample);
}

/* What to store of the sample's stack, in @unwound or elsewhere; NULL if it has to wait. */
static inline const struct sample_stack *stack_of(struct live_unwinder *unwinder,
						  const struct sample *sample,
						  enum unwind_outcome outcome,
						  const struct sample_stack *unwound)
{
	fault_heed(unwinder, sample);
	if (G_LIKELY(outcome == OUTCOME_UNWOUND))
		return unwound;
	unwinder->one.awaits_mapping |= outcome == OUTCOME_AWAITS_MAPPING;
	return outcome == OUTCOME_FOR_READER ? sample_prune(&unwinder->one, sample, unwound) : NULL;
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

static enum unwind_outcome entry_retry(struct live_unwinder *unwinder, struct queued_sample *entry)
{
	struct sample_stack unwound;
	enum unwind_outcome outcome = sample_unwind(&unwinder->one, &entry->sample, &unwound);
	const struct sample_stack *stack = stack_of(unwinder, &entry->sample, outcome, &unwound);

	if (stack)
		entry_finish(unwinder, entry, stack);
	return outcome;
}

static void queue_retry(struct live_unwinder *unwinder, bool has_answers)
{
	struct sample_queue *queue = &unwinder->queue;
	u32 guesses = has_answers ? MAX_GUESSES : 0;

	if (unwinder->one.awaits_mapping)
		sample_unwinder_update_horizon(&unwinder->one);
	unwinder->one.awaits_mapping = false;
	for (u64 number = queue->head; number < queue->tail; number++) {
		struct queued_sample *entry = sample_queue_at(queue, number);

		if (!entry->is_waiting || entry_retry(unwinder, entry) != OUTCOME_AWAITS_RULE)
			continue;
		/* A walk finds one unknown caller in a round, and a stack may have hundreds. */
		if (guesses && !entry->has_guessed && unwinder->one.backtrace.depth > 1) {
			entry->has_guessed =
				live_lookup_guess(&unwinder->one.lookup, entry->sample.stack);
			guesses--;
		}
	}
	queue_write_out(unwinder);
}

static void questions_send(struct live_unwinder *unwinder)
{
	struct rule_client *rules = unwinder->one.lookup.rules;
	const struct sample_queue *queue = &unwinder->queue;
	u32 fill = sample_queue_fill(queue);
	bool is_eager = fill >= EAGER_FILL || queue->head < unwinder->mark;

	if (is_eager || fill >= ASKING_FILL || rule_client_has_met_file(rules))
		rule_client_ask(rules, is_eager);
}

void live_unwinder_tend(struct live_unwinder *unwinder)
{
	bool has_answers = rule_client_receive(unwinder->one.lookup.rules);

	live_lookup_refresh(&unwinder->one.lookup);
	if (has_answers || unwinder->one.awaits_mapping)
		queue_retry(unwinder, has_answers);
	questions_send(unwinder);
	unwinder->new_waits = 0;
	unwinder->one.is_horizon_fresh = false;
}

void live_unwinder_hurry(struct live_unwinder *unwinder)
{
	if (sample_queue_is_empty(&unwinder->queue))
		return;
	rule_client_ask(unwinder->one.lookup.rules, true);
	if (unwinder->one.awaits_mapping)
		live_code_hurry(unwinder->one.lookup.code);
}

static void answers_ready(void *context)
{
	struct live_unwinder *unwinder = context;

	rule_client_acknowledge(unwinder->one.lookup.rules);
	live_unwinder_tend(unwinder);
}

/* Ends the wait of the queue's first entry, whatever it still lacks. */
static void head_give_up(struct live_unwinder *unwinder)
{
	struct queued_sample *entry = sample_queue_at(&unwinder->queue, unwinder->queue.head);

	unwinder->one.is_giving_up = true;
	entry_retry(unwinder, entry);
	unwinder->one.is_giving_up = false;
	if (entry->is_waiting)
		entry_finish(unwinder, entry, sample_prune(&unwinder->one, &entry->sample, NULL));
	queue_write_out(unwinder);
}

static bool stall(struct live_unwinder *unwinder)
{
	u64 start_ns = monotonic_ns(), paid_ns = MAX(unwinder->stall_paid_ns, start_ns);

	if (paid_ns - start_ns >= STALL_DIVISOR * MAX_STALL_NS)
		return false;
	live_code_hurry(unwinder->one.lookup.code);
	g_usleep(STALL_STEP_US);
	unwinder->stall_paid_ns = paid_ns + (STALL_DIVISOR + 1) * (monotonic_ns() - start_ns);
	return true;
}

static void room_make(struct live_unwinder *unwinder)
{
	struct sample_queue *queue = &unwinder->queue;

	while (sample_queue_is_full(queue)) {
		const struct sample *head = &sample_queue_at(queue, queue->head)->sample;

		/* The reader could not put a heap walk's frames into a pruned stack. */
		if (head->stack->walked_count) {
			rule_client_ask(unwinder->one.lookup.rules, true);
			if (stall(unwinder))
				live_unwinder_tend(unwinder);
			else
				head_give_up(unwinder);
		} else if (!sample_lacks_code(&unwinder->one, head) || !stall(unwinder)) {
			head_give_up(unwinder);
		}
	}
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
	const struct sample_stack *stack = stack_of(
		unwinder, sample, sample_unwind(&unwinder->one, sample, &unwound), &unwound);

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
	enum unwind_outcome outcome;

	sample.stack = &stack;
	stack.user_chain_length = 0;
	outcome = sample_unwind(&unwinder->one, &sample, &unwound);
	fault_heed(unwinder, &sample);
	if (G_LIKELY(outcome == OUTCOME_UNWOUND) && has_shown_top(given->stack, &unwound)) {
		pass_on(unwinder, &sample, &unwound, interval);
		return;
	}
	stack = *given->stack;
	stack.extents = &extent;
	stack_top_trim_snapshot(&sample, &stack, &extent);
	/* Waiting for the walk to get there would cost the samples that are taken meanwhile. */
	unwinder->one.has_met_fault = stack.cut == STACK_CUT_FAULT && outcome != OUTCOME_UNWOUND;
	fault_heed(unwinder, &sample);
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
	live_lookup_refresh(&unwinder->one.lookup);
}

bool live_unwinder_reach_mark(struct live_unwinder *unwinder, u64 deadline_ns)
{
	if (unwinder->queue.head < unwinder->mark)
		live_unwinder_tend(unwinder);
	if (unwinder->one.awaits_mapping)
		live_code_hurry(unwinder->one.lookup.code);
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
	unwinder->stops_at_absent_pages = live_code_stops_at_absent_pages(code);
	sample_unwinder_init(&unwinder->one, code);
	loop_watch(loop, rule_client_fd(unwinder->one.lookup.rules), answers_ready, unwinder);
	return unwinder;
}

void live_unwinder_free(struct live_unwinder *unwinder)
{
	loop_unwatch(unwinder->loop, rule_client_fd(unwinder->one.lookup.rules));
	sample_unwinder_deinit(&unwinder->one);
	sample_queue_deinit(&unwinder->queue);
	g_free(unwinder);
}
