// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/waits.h"
#include "capture/advice.h"

/* Past so many waits, with runs this short between them, a caveat warns of recording's cost. */
#define BUSY_WAITS 1000
#define BUSY_RUN_NS (50 * NS_PER_US)

const char *const wait_kind_names[] = {
	[WAIT_NONE] = "running", [WAIT_LOCK] = "lock", [WAIT_IO] = "io",
	[WAIT_SLEEP] = "sleep",	 [WAIT_CPU] = "cpu",   [WAIT_OTHER] = "other",
	[WAIT_EVENT] = "event",
};

const char *const wait_kind_titles[] = {
	[WAIT_NONE] = "running", [WAIT_LOCK] = "lock",	 [WAIT_IO] = "I/O",
	[WAIT_SLEEP] = "sleep",	 [WAIT_CPU] = "for CPU", [WAIT_OTHER] = "other",
	[WAIT_EVENT] = "event",
};

const enum wait_kind wait_kind_order[] = {
	WAIT_NONE, WAIT_LOCK, WAIT_EVENT, WAIT_IO, WAIT_SLEEP, WAIT_CPU, WAIT_OTHER,
};

/* A wait of which more pieces may follow. It is counted under the key of its last piece. */
struct open_wait {
	struct cell_key key;
	enum wait_kind kind;
	u32 waker;
	u64 time_ns; /* 0 if no wait is open */
	u64 end_ns;
	bool is_partial;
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

/* Counts the thread's open wait. Until the rows are sorted, a row has the index of its cell. */
static void wait_close(struct waits *waits, u32 thread, bool is_partial)
{
	struct open_wait *wait = &g_array_index(waits->open_waits, struct open_wait, thread);
	struct wait_tally *tally;
	u32 cell;

	if (!wait->time_ns)
		return;
	is_partial |= wait->is_partial;
	cell = profile_count(waits->profile, wait->key, wait->time_ns);
	tally = &array_reach(waits->rows, struct wait_row, cell)->tally;
	tally->longest_ns = MAX(tally->longest_ns, wait->time_ns);
	tally->partial_count += is_partial;
	times_of(waits, thread)->kind_ns[wait->kind] += wait->time_ns;
	times_of(waits, thread)->waits++;
	waits->partial_ns += is_partial ? wait->time_ns : 0;
	*wait = (struct open_wait){};
}

static void piece_add(struct waits *waits, u32 thread, const struct resolved_sample *resolved)
{
	struct open_wait *wait = array_reach(waits->open_waits, struct open_wait, thread);
	bool is_for_cpu = resolved->wait.kind == WAIT_CPU;
	struct resolved_sample piece = *resolved;
	u32 flags = resolved->interval->flags;

	if (wait->end_ns != resolved->sample->time_ns || is_for_cpu != (wait->kind == WAIT_CPU))
		wait_close(waits, thread, true);
	wait->kind = piece.wait.kind;
	wait->waker = piece.wait.waker = piece.wait.waker ?: wait->waker;
	piece.frames += piece.wait.pseudo_count;
	piece.depth -= piece.wait.pseudo_count;
	wait->key = profile_key(waits->profile, &piece);
	wait->time_ns += resolved->weight;
	wait->end_ns = sched_interval_end_ns(resolved->interval);
	wait->is_partial |= flags & (INTERVAL_BEGAN_EARLIER | INTERVAL_UNFINISHED);
	if (!(flags & INTERVAL_CONTINUES))
		wait_close(waits, thread, false);

	waits->ends_ns[resolved->stack.end] += resolved->weight;
	if (flags & INTERVAL_STACK_LOST)
		waits->stack_lost_ns += resolved->weight;
	else if (!resolved->sample->ip && !is_for_cpu)
		waits->stackless_ns += resolved->weight;
}

static void waits_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct waits *waits = aggregator;
	u32 thread = resolved->wait.thread;
	struct thread_times *times = array_reach(waits->threads, struct thread_times, thread);

	times->thread = thread;
	if (resolved->wait.kind == WAIT_NONE)
		times->kind_ns[WAIT_NONE] += resolved->weight;
	else if (resolved->interval->flags & INTERVAL_SHORT)
		times->short_ns += resolved->weight;
	else
		piece_add(waits, thread, resolved);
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
		/* Skips the threads that got an id but were then filtered out. */
		if (!times->kind_ns[WAIT_NONE] && !thread_times_waiting_ns(times))
			continue;
		times->is_idle = thread_get(&waits->data->threads, times->thread)->is_idle;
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
	const struct profile *profile = waits->profile;
	struct wait_row *row = (void *)waits->rows->data;

	array_for_each(const struct cell, cell, profile->cells) {
		row->cause = (struct wait_cause){
			.lock = cell_label(profile, cell, LABEL_LOCK),
			.thread = cell_label(profile, cell, LABEL_THREAD),
			.stack = cell->stack,
			.kind = cell_label(profile, cell, LABEL_WAIT_KIND),
			.waker = cell_label(profile, cell, LABEL_WAKER),
		};
		row->tally.time_ns = cell->tally.weight;
		row->tally.count = cell->tally.samples;
		row->is_idle = thread_get(&waits->data->threads, row->cause.thread)->is_idle;
		row++;
	}
	g_array_sort(waits->rows, row_compare);
}

static int lock_compare(const void *a_data, const void *b_data)
{
	const struct lock *a = a_data, *b = b_data;

	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->tally.time_ns, a->tally.time_ns);
}

static void locks_gather(struct waits *waits)
{
	g_auto(Table) lock_indexes = {}, pair_indexes = {};
	g_auto(Interner) pair_ids = {};

	array_for_each(const struct wait_row, row, waits->rows) {
		const struct wait_cause *cause = &row->cause;
		const struct lock_entry *entry = lock_get(&waits->data->threads, cause->lock);
		struct lock fresh = { (u32)entry->process, entry->addr, cause->stack,
				      .is_idle = true };
		u32 key[] = { cause->lock, cause->thread, cause->waker }, index;
		struct lock *lock;

		if (cause->lock == LOCK_NONE)
			continue;
		index = array_intern(waits->locks, &lock_indexes, cause->lock, &fresh);
		lock = &g_array_index(waits->locks, struct lock, index);
		lock->pairs = lock->pairs ?: g_array_new(FALSE, FALSE, sizeof(struct lock_pair));
		lock->is_idle &= row->is_idle;
		wait_tally_add(&lock->tally, &row->tally);
		index = array_intern(lock->pairs, &pair_indexes,
				     interner_add(&pair_ids, key, sizeof(key)),
				     &(struct lock_pair){ cause->thread, cause->waker });
		wait_tally_add(&g_array_index(lock->pairs, struct lock_pair, index).tally,
			       &row->tally);
	}
	array_for_each(struct lock, lock, waits->locks)
		array_sort_by(lock->pairs, struct lock_pair, tally.time_ns, most_first);
	g_array_sort(waits->locks, lock_compare);
}

/* Adds a caveat on a share of the waiting time, unless @time_ns is 0. Frees @remedy. */
static void share_caveat_add(struct waits *waits, u64 time_ns, const char *what, char *remedy)
{
	double percent = 100 * waiting_share(waits, time_ns);

	if (time_ns)
		trust_add(&waits->trust, CAVEAT_SWITCHES, "%s%.1f%% of the waiting time %s%s%s",
			  percent < 0.1 ? "less than " : "", MAX(percent, 0.1), what,
			  remedy ? "; " : "", remedy ?: "");
	g_free(remedy);
}

static void caveats_add(struct waits *waits)
{
	const struct capture_summary *first = summary_capture(&waits->data->summary, 0);
	char *for_room = advice_join(first->advice, TOPICS(ADVICE_LARGER_RINGS, ADVICE_LESS_STACK,
							   ADVICE_MODULE_COST_LIMIT));

	share_caveat_add(
		waits, waits->stack_lost_ns,
		"has lost its stack, because threads switched faster than stacks could be taken",
		for_room);
	share_caveat_add(waits, waits->stackless_ns, "is in waits whose place was not seen", NULL);
	share_caveat_add(
		waits, waits->partial_ns,
		"is in waits that began earlier or went on; only the part that was seen counts",
		NULL);
	for (enum stack_end end = STACK_END_CUT_REQUEST; end < STACK_END_COUNT; end++) {
		struct explanation why =
			explain_stack_end(waits->data, end, (struct witness){ first });
		g_autofree char *what = g_strconcat("has cut stacks, because ", why.cause, NULL);

		share_caveat_add(waits, waits->ends_ns[end], what, why.remedy);
	}
	if (waits->all.waits > BUSY_WAITS &&
	    waits->all.kind_ns[WAIT_NONE] / waits->all.waits < BUSY_RUN_NS)
		trust_add(&waits->trust, CAVEAT_SWITCHES,
			  "threads ran for less than %" PRIu64
			  " us between two waits, and recording "
			  "adds some microseconds to each, so it has slowed them",
			  BUSY_RUN_NS / NS_PER_US);
	if (first->setup.call_graph == CALL_GRAPH_NONE)
		trust_add(&waits->trust, CAVEAT_NO_STACKS,
			  "to see where the program waited, record with -g");
}

static void waits_finish(void *aggregator)
{
	struct waits *waits = aggregator;

	for (u32 thread = 0; thread < waits->open_waits->len; thread++)
		wait_close(waits, thread, true);
	profile_finish(waits->profile);
	threads_finish(waits);
	rows_finish(waits);
	locks_gather(waits);
	trust_init(&waits->trust, waits->data, 0, NEED_WAITS);
	caveats_add(waits);
}

struct waits *waits_new(struct dataset *data, GError **error)
{
	u32 labels = LABEL_BIT(THREAD) | LABEL_BIT(WAIT_KIND) | LABEL_BIT(WAKER) | LABEL_BIT(LOCK);
	struct waits *waits;

	if (!summary_check_switches(&data->summary, error))
		return NULL;
	waits = g_new(struct waits, 1);
	*waits = (struct waits){
		{ NEED_WAITS, waits_add, waits_finish },
		.data = data,
		.profile = profile_new(data, labels, STACKS_OF_FRAMES),
		.threads = g_array_new(FALSE, TRUE, sizeof(struct thread_times)),
		.rows = g_array_new(FALSE, TRUE, sizeof(struct wait_row)),
		.locks = g_array_new(FALSE, FALSE, sizeof(struct lock)),
		.open_waits = g_array_new(FALSE, TRUE, sizeof(struct open_wait)),
	};
	waits->names = (struct wait_stacks){ &data->frames, &waits->profile->stacks, true };
	return waits;
}

void waits_free(struct waits *waits)
{
	array_for_each(struct lock, lock, waits->locks)
		g_array_unref(lock->pairs);
	profile_free(waits->profile);
	g_array_unref(waits->threads);
	g_array_unref(waits->rows);
	g_array_unref(waits->locks);
	g_array_unref(waits->open_waits);
	trust_deinit(&waits->trust);
	g_free(waits);
}
