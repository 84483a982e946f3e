// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/wait_sample.h"
#include "analyze/waits/waits.h"
#include "analyze/waits/workload.h"
#include "capture/advice.h"

/* Past so many waits, with runs this short between them, the cost of recording shows. */
#define BUSY_WAITS 1000
#define BUSY_RUN_NS (50 * NS_PER_US)

/* A wait of which more pieces may follow. */
struct open_wait {
	struct wait_cause cause;
	u64 time_ns; /* 0 if there is none */
	u64 end_ns;
	bool is_partial;
};

/* Needed only while hits are added. */
struct gathering {
	struct waits *waits;
	struct scan *scan;
	GArray *open; /* by thread */
	struct interner causes;
	u64 ends_ns[STACK_END_COUNT];
	u64 stack_lost_ns;
	u64 placeless_ns;
	u64 partial_ns;
};

void wait_tally_add(struct wait_tally *sum, const struct wait_tally *more)
{
	sum->time_ns += more->time_ns;
	sum->count += more->count;
	sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
	sum->partial_count += more->partial_count;
}

u64 thread_times_waiting_ns(const struct thread_times *times)
{
	u64 sum_ns = times->short_ns;

	for (enum wait_kind kind = WAIT_NONE + 1; kind < WAIT_KIND_COUNT; kind++)
		sum_ns += times->kind_ns[kind];
	return sum_ns;
}

static struct thread_times *times_of(struct waits *waits, u32 thread)
{
	return &g_array_index(waits->threads, struct thread_times, thread);
}

static void wait_close(struct gathering *gathering, struct open_wait *wait, bool is_partial)
{
	struct wait_tally tally = { wait->time_ns, 1, wait->time_ns,
				    wait->is_partial | is_partial };
	GArray *rows = gathering->waits->rows;
	u32 id;

	if (!wait->time_ns)
		return;
	id = interner_add(&gathering->causes, &wait->cause, sizeof(wait->cause));
	if (id == rows->len)
		g_array_append_vals(rows, &(struct wait_row){ wait->cause }, 1);
	wait_tally_add(&g_array_index(rows, struct wait_row, id).tally, &tally);
	times_of(gathering->waits, wait->cause.thread)->kind_ns[wait->cause.kind] += wait->time_ns;
	times_of(gathering->waits, wait->cause.thread)->waits++;
	gathering->partial_ns += tally.partial_count ? wait->time_ns : 0;
	*wait = (struct open_wait){};
}

static void wait_add(struct gathering *gathering, u32 thread,
		     const struct resolved_sample *resolved)
{
	struct open_wait *wait = &g_array_index(gathering->open, struct open_wait, thread);
	bool is_for_cpu = resolved->wait_kind == WAIT_CPU;
	u32 flags = resolved->interval->flags;

	if (wait->end_ns != resolved->sample->time_ns ||
	    is_for_cpu != (wait->cause.kind == WAIT_CPU))
		wait_close(gathering, wait, true);
	wait->cause = (struct wait_cause){
		.lock_addr = resolved->lock_addr,
		.thread = thread,
		.stack = stacks_add(&gathering->waits->stacks,
				    resolved->frames + resolved->label_count,
				    resolved->depth - resolved->label_count),
		.kind = resolved->wait_kind,
		.waker = resolved->waker ?: wait->cause.waker,
	};
	wait->time_ns += resolved->weight;
	wait->end_ns = sched_interval_end_ns(resolved->interval);
	wait->is_partial |= flags & (INTERVAL_BEGAN_EARLIER | INTERVAL_UNFINISHED);
	if (!(flags & INTERVAL_CONTINUES))
		wait_close(gathering, wait, false);

	gathering->ends_ns[resolved->stack.end] += resolved->weight;
	if (flags & INTERVAL_STACK_LOST)
		gathering->stack_lost_ns += resolved->weight;
	else if (!resolved->sample->ip && !is_for_cpu)
		gathering->placeless_ns += resolved->weight;
}

static void hit_add(struct gathering *gathering, const struct resolved_sample *resolved)
{
	u32 thread = thread_table_thread(&gathering->scan->threads, resolved->sample,
					 &resolved->context);
	struct waits *waits = gathering->waits;

	if (thread >= waits->threads->len) {
		g_array_set_size(waits->threads, thread + 1);
		g_array_set_size(gathering->open, thread + 1);
	}
	times_of(waits, thread)->thread = thread;
	if (resolved->wait_kind == WAIT_NONE)
		times_of(waits, thread)->kind_ns[WAIT_NONE] += resolved->weight;
	else if (resolved->interval->flags & INTERVAL_SHORT)
		times_of(waits, thread)->short_ns += resolved->weight;
	else
		wait_add(gathering, thread, resolved);
}

static int thread_compare(const void *a_data, const void *b_data)
{
	const struct thread_times *a = a_data, *b = b_data;

	return COMPARE(a->is_idle, b->is_idle) ?:
		       COMPARE(thread_times_waiting_ns(b), thread_times_waiting_ns(a));
}

static void times_add(struct thread_times *sum, const struct thread_times *more)
{
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		sum->kind_ns[kind] += more->kind_ns[kind];
	sum->short_ns += more->short_ns;
	sum->waits += more->waits;
}

static void threads_finish(struct waits *waits)
{
	u32 count = 0;

	array_for_each(struct thread_times, times, waits->threads) {
		/* The filters have given ids to threads that they then left out. */
		if (!times->kind_ns[WAIT_NONE] && !thread_times_waiting_ns(times))
			continue;
		times->is_idle = thread_is_idle(waits->scan, times->thread);
		waits->idle_count += times->is_idle;
		times_add(&waits->all, times);
		times_add(times->is_idle ? &waits->idle : &waits->working, times);
		*times_of(waits, count++) = *times;
	}
	g_array_set_size(waits->threads, count);
	g_array_sort(waits->threads, thread_compare);
}

static int row_compare(const void *a_data, const void *b_data)
{
	const struct wait_row *a = a_data, *b = b_data;

	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->tally.time_ns, a->tally.time_ns);
}

static void rows_finish(struct waits *waits)
{
	array_for_each(struct wait_row, row, waits->rows)
		row->is_idle = thread_is_idle(waits->scan, row->cause.thread);
	g_array_sort(waits->rows, row_compare);
}

static int lock_compare(const void *a_data, const void *b_data)
{
	const struct lock *a = a_data, *b = b_data;

	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->tally.time_ns, a->tally.time_ns);
}

static int pair_compare(const void *a, const void *b)
{
	return COMPARE(((const struct lock_pair *)b)->tally.time_ns,
		       ((const struct lock_pair *)a)->tally.time_ns);
}

static struct lock *lock_get(struct waits *waits, struct interner *ids,
			     const struct wait_cause *cause)
{
	u32 process = thread_table_thread_get(&waits->scan->threads, cause->thread)->process;
	u64 key[] = { cause->lock_addr, process };
	u32 id = interner_add(ids, key, sizeof(key));

	if (id == waits->locks->len) {
		struct lock lock = { process, cause->lock_addr, cause->stack,
				     .pairs = g_array_new(FALSE, TRUE, sizeof(struct lock_pair)),
				     .is_idle = true };

		g_array_append_val(waits->locks, lock);
	}
	return &g_array_index(waits->locks, struct lock, id);
}

static void locks_gather(struct waits *waits)
{
	struct interner lock_ids, pair_ids;
	struct table places = {};

	interner_init(&lock_ids);
	interner_init(&pair_ids);
	array_for_each(const struct wait_row, row, waits->rows) {
		const struct wait_cause *cause = &row->cause;
		u64 key[] = { cause->lock_addr, cause->thread, cause->waker };
		struct lock_pair pair = { cause->thread, cause->waker };
		struct lock *lock;
		u32 id;

		if (!cause->lock_addr)
			continue;
		lock = lock_get(waits, &lock_ids, cause);
		id = interner_add(&pair_ids, key, sizeof(key));
		if (!table_get(&places, id))
			table_put(&places, id, g_array_append_val(lock->pairs, pair)->len);
		lock->is_idle &= row->is_idle;
		wait_tally_add(&lock->tally, &row->tally);
		wait_tally_add(
			&g_array_index(lock->pairs, struct lock_pair, table_get(&places, id) - 1)
				 .tally,
			&row->tally);
	}
	array_for_each(struct lock, lock, waits->locks)
		g_array_sort(lock->pairs, pair_compare);
	g_array_sort(waits->locks, lock_compare);
	table_deinit(&places);
	interner_deinit(&pair_ids);
	interner_deinit(&lock_ids);
}

static void share_tell(struct waits *waits, u64 part_ns, const char *what, const char *remedy)
{
	double percent = 100 * waiting_share(waits, part_ns);

	if (part_ns)
		trust_add(&waits->trust, CAVEAT_SWITCHES, "%s%.1f%% of the waiting time %s%s%s",
			  percent < 0.1 ? "less than " : "", MAX(percent, 0.1), what,
			  remedy ? "; " : "", remedy ?: "");
}

static void caveats_add(const struct gathering *gathering)
{
	struct waits *waits = gathering->waits;
	g_autofree char *for_room = advice_join(
		summary_capture(&waits->scan->summary, 0)->advice,
		TOPICS(ADVICE_LARGER_RINGS, ADVICE_SHORTER_STACKS, ADVICE_MODULE_COST_LIMIT));

	share_tell(waits, gathering->stack_lost_ns,
		   "has lost its stack, because threads switched faster than stacks could be taken",
		   for_room);
	share_tell(waits, gathering->placeless_ns, "is in waits whose place was not seen", NULL);
	share_tell(waits, gathering->partial_ns,
		   "is in waits that began earlier or went on; only the part that was seen counts",
		   NULL);
	for (enum stack_end end = STACK_END_CUT_REQUEST; end < STACK_END_COUNT; end++) {
		struct witness witness = { summary_capture(&waits->scan->summary, 0) };
		struct explanation why = explain_stack_end(waits->scan, end, witness);
		g_autofree char *what = g_strconcat("has cut stacks, because ", why.cause, NULL);

		share_tell(waits, gathering->ends_ns[end], what, why.remedy);
		g_free(why.remedy);
	}
	if (waits->all.waits > BUSY_WAITS &&
	    waits->all.kind_ns[WAIT_NONE] / waits->all.waits < BUSY_RUN_NS)
		trust_add(&waits->trust, CAVEAT_SWITCHES,
			  "threads ran for less than %" PRIu64
			  " us between two waits, and recording "
			  "adds some microseconds to each, so it has slowed them",
			  BUSY_RUN_NS / NS_PER_US);
	if (summary_capture(&waits->scan->summary, 0)->setup.call_graph == CALL_GRAPH_NONE)
		trust_add(&waits->trust, CAVEAT_NO_STACKS,
			  "to see where the program waited, record with -g");
}

static void lock_clear(void *lock)
{
	g_array_unref(((struct lock *)lock)->pairs);
}

static struct waits *waits_start(const struct scan *scan)
{
	struct waits *waits = g_new(struct waits, 1);

	*waits = (struct waits){
		.scan = scan,
		.threads = g_array_new(FALSE, TRUE, sizeof(struct thread_times)),
		.rows = g_array_new(FALSE, FALSE, sizeof(struct wait_row)),
		.locks = g_array_new(FALSE, FALSE, sizeof(struct lock)),
		.names = { &scan->frames, &waits->stacks, .shows_lines = true },
	};
	g_array_set_clear_func(waits->locks, lock_clear);
	stacks_init(&waits->stacks);
	return waits;
}

static void hits_gather(struct gathering *gathering)
{
	gathering->open = g_array_new(FALSE, TRUE, sizeof(struct open_wait));
	interner_init(&gathering->causes);
	gathering->scan->options.content = CONTENT_SCHED_INTERVALS;
	for (const struct resolved_sample *resolved; (resolved = scan_next(gathering->scan));)
		hit_add(gathering, resolved);
	array_for_each(struct open_wait, wait, gathering->open)
		wait_close(gathering, wait, true);
	interner_deinit(&gathering->causes);
	g_array_unref(gathering->open);
}

struct waits *waits_new(struct scan *scan, GError **error)
{
	struct gathering gathering = { .scan = scan };
	g_autoptr(Waits) waits = NULL;

	if (!summary_check_switches(&scan->summary, error))
		return NULL;
	waits = gathering.waits = waits_start(scan);
	hits_gather(&gathering);
	threads_finish(waits);
	rows_finish(waits);
	locks_gather(waits);
	trust_init(&waits->trust, scan, 0);
	caveats_add(&gathering);
	return scan_check(scan, error) ? g_steal_pointer(&waits) : NULL;
}

void waits_free(struct waits *waits)
{
	stacks_deinit(&waits->stacks);
	g_array_unref(waits->threads);
	g_array_unref(waits->rows);
	g_array_unref(waits->locks);
	trust_deinit(&waits->trust);
	g_free(waits);
}
