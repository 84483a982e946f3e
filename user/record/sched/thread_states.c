// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "linux/proc.h"
#include "record/sched/proc_stack.h"
#include "record/sched/stack_copy.h"
#include "record/sched/thread_states.h"

#define CUT_INTERVAL_NS (500 * NS_PER_MS)
/* A wait repeats its stack in each piece, so it is cut less often than a run. */
#define WAIT_PIECE_NS NS_PER_S
/* The timeline has its own record of a fork, with a slightly different time. */
#define FORK_SLACK_NS (100 * NS_PER_US)
#define PEEK_AGE_NS (2 * NS_PER_MS)
#define WAKER_NAME_SLOTS 256

struct entry {
	struct record_stint stint; /* the open one; its weight is not set yet */
	u64 began_ns;		   /* before any cut */
	u64 woken_ns;		   /* by the last wake-up, which the stint's waker fields are of */
	u64 peeked_ns;		   /* what /proc said holds only if it did not switch before this */
	u64 exited_ns;
	bool has_place; /* for the wait that is open or about to begin */
	bool is_assumed;
	struct stack_copy copy;
	u64 *waker_chain; /* the stint's; NULL until an interrupt first wakes it */
};

struct waker_name {
	u32 tid;
	u64 expires_ns;
	char text[16];
};

struct ledger {
	struct ledger_options options;
	struct intake *intake;
	GHashTable *threads;	/* by TID */
	u32 running[CPU_LIMIT]; /* a TID or 0 */
	bool is_open;
	bool has_strangers;
	bool is_after_loss;
	u64 opened_ns;
	u64 settled_ns;
	u64 cut_ns;
	u64 lost;
	enum loss_cause loss_cause;
	struct peeker *peeker;
	struct waker_name waker_names[WAKER_NAME_SLOTS];
};

static void thread_free(void *data)
{
	struct entry *thread = data;

	buffer_deinit(&thread->copy.storage);
	g_free(thread->waker_chain);
	g_free(thread);
}

struct ledger *ledger_new(const struct ledger_options *options)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	ledger->options = *options;
	ledger->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	ledger->peeker = peeker_new(options->call_graph, options->stack_size);
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	g_hash_table_unref(ledger->threads);
	g_free(ledger->peeker);
	g_free(ledger);
}

void ledger_connect(struct ledger *ledger, struct intake *intake)
{
	ledger->intake = intake;
}

static struct entry *thread_find(const struct ledger *ledger, u32 tid)
{
	return g_hash_table_lookup(ledger->threads, GUINT_TO_POINTER(tid));
}

static void state_begin(struct entry *thread, enum thread_state state, u64 time_ns)
{
	thread->stint.sample.event = state;
	thread->stint.sample.time_ns = thread->began_ns = time_ns;
	thread->stint.flags &= STINT_WOKEN_BY_INTERRUPT;
	thread->peeked_ns = 0;
	thread->is_assumed = false;
}

static struct entry *thread_add(struct ledger *ledger, const struct sample *who,
				enum thread_state state, u64 time_ns)
{
	struct entry *thread = g_new0(struct entry, 1);

	thread->stint.sample = (struct sample){ .pid = who->pid, .tid = who->tid, .cpu = who->cpu };
	state_begin(thread, state, time_ns);
	g_hash_table_insert(ledger->threads, GUINT_TO_POINTER(who->tid), thread);
	return thread;
}

static void place_keep(struct entry *thread, const struct record_stint *place)
{
	struct record_stint *stint = &thread->stint;

	stint->sample.ip = place->sample.ip;
	stint->sample.mode = place->sample.mode;
	stint->sample.stack =
		place->sample.stack ? stack_copy_set(&thread->copy, place->sample.stack) : NULL;
	stint->argument = place->argument;
	stint->kind = place->kind;
	thread->has_place = true;
}

static void place_drop(struct record_stint *stint)
{
	stint->sample.ip = stint->argument = 0;
	stint->sample.mode = MODE_USER;
	stint->sample.stack = NULL;
	stint->kind = WAIT_NONE;
	stint->flags &= ~(u32)(STINT_PEEKED | STINT_STACK_LOST);
}

static void waker_drop(struct record_stint *stint)
{
	stint->waker_pid = stint->waker_tid = 0;
	stint->waker_chain.size = 0;
	stint->flags &= ~(u32)STINT_WOKEN_BY_INTERRUPT;
}

static const char *waker_name(struct ledger *ledger, u32 pid, u32 tid, u64 time_ns)
{
	struct waker_name *name = &ledger->waker_names[tid % WAKER_NAME_SLOTS];
	struct proc_task task;

	if (!tid || thread_find(ledger, tid))
		return NULL;
	if (name->tid != tid || time_ns > name->expires_ns) {
		*name = (struct waker_name){ .tid = tid, .expires_ns = time_ns + NS_PER_S };
		if (proc_is_ours() && proc_read_task(pid, tid, &task))
			g_strlcpy(name->text, task.name, sizeof(name->text));
	}
	return name->text;
}

static bool is_blocked(const struct entry *thread)
{
	return stint_state(&thread->stint) >= STATE_BLOCKED;
}

static bool was_woken(const struct entry *thread)
{
	return is_blocked(thread) && thread->woken_ns >= thread->began_ns;
}

/* Writes the open stint up to @end_ns, and leaves the rest of it open. */
static void stint_write(struct ledger *ledger, struct entry *thread, u64 end_ns, u32 flags)
{
	struct record record = { .type = RECORD_STINT, .stint = thread->stint };
	struct record_stint *stint = &record.stint;
	bool is_wait = stint_state(stint) != STATE_RUNNING;
	bool is_short = is_wait && end_ns - thread->began_ns < ledger->options.min_wait_ns;

	if (end_ns <= stint->sample.time_ns || thread->exited_ns)
		return;
	stint->sample.weight = end_ns - stint->sample.time_ns;
	stint->flags |= flags | (is_short ? STINT_SHORT : 0);
	if (!is_wait || is_short || !thread->has_place)
		place_drop(stint);
	if (is_wait && !is_short && !thread->has_place)
		stint->flags |= thread->stint.flags & STINT_STACK_LOST;
	if (is_short || !was_woken(thread))
		waker_drop(stint);
	if (was_woken(thread)) {
		stint->ready_ns = end_ns - CLAMP(thread->woken_ns, stint->sample.time_ns, end_ns);
		stint->waker_name = waker_name(ledger, stint->waker_pid, stint->waker_tid, end_ns);
		thread->stint.sample.event = STATE_READY;
	}
	if (cpu_list_has(ledger->options.cpus, stint->sample.cpu))
		intake_stint(ledger->intake, &record);
	thread->stint.sample.time_ns = end_ns;
	thread->stint.flags &= ~(u32)STINT_BEGAN_EARLIER;
}

static gboolean thread_cut(void *key, void *value, void *context)
{
	struct entry *thread = value;
	struct ledger *ledger = context;
	const struct sample *open = &thread->stint.sample;
	u64 time_ns = ledger->cut_ns;

	if (thread->exited_ns)
		return thread->exited_ns + EXIT_GRACE_NS < time_ns;
	if (open->event == STATE_RUNNING ||
	    (open->time_ns + WAIT_PIECE_NS <= time_ns &&
	     time_ns - thread->began_ns >= ledger->options.min_wait_ns))
		stint_write(ledger, thread, time_ns, STINT_CONTINUES);
	return FALSE;
}

static void time_advance(struct ledger *ledger, u64 time_ns)
{
	ledger->settled_ns = MAX(ledger->settled_ns, time_ns);
	while (ledger->is_open && ledger->cut_ns + CUT_INTERVAL_NS <= time_ns) {
		ledger->cut_ns += CUT_INTERVAL_NS;
		g_hash_table_foreach_remove(ledger->threads, thread_cut, ledger);
	}
}

static void loss_write(struct ledger *ledger, u64 from_ns, u64 until_ns)
{
	intake_loss(ledger->intake, RECORD_SWITCH_LOSS,
		    &(struct record_loss){ .time_ns = from_ns,
					   .until_ns = until_ns,
					   .count = ledger->lost,
					   .cause = ledger->loss_cause });
	ledger->lost = 0;
}

void ledger_settle(struct ledger *ledger, u64 time_ns)
{
	time_advance(ledger, time_ns);
	if (ledger->lost)
		loss_write(ledger, time_ns, time_ns);
}

void ledger_open(struct ledger *ledger, u64 time_ns, bool has_strangers)
{
	ledger->is_open = true;
	ledger->has_strangers = has_strangers;
	ledger->opened_ns = ledger->cut_ns = MAX(ledger->opened_ns, time_ns);
}

void ledger_close(struct ledger *ledger, u64 time_ns)
{
	GHashTableIter iter;
	void *thread;

	time_advance(ledger, time_ns);
	g_hash_table_iter_init(&iter, ledger->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread))
		stint_write(ledger, thread, time_ns, STINT_UNFINISHED);
	g_hash_table_remove_all(ledger->threads);
	memset(ledger->running, 0, sizeof(ledger->running));
	ledger->is_open = ledger->has_strangers = ledger->is_after_loss = false;
}

void ledger_lose(struct ledger *ledger, u64 from_ns, u64 until_ns, enum loss_cause cause)
{
	from_ns = MAX(from_ns, MAX(ledger->settled_ns, ledger->opened_ns));
	if (!ledger->is_open || until_ns <= from_ns)
		return;
	ledger_close(ledger, from_ns);
	ledger->loss_cause = cause;
	loss_write(ledger, from_ns, until_ns);
	ledger_open(ledger, until_ns, true);
	ledger->is_after_loss = true;
}

void ledger_count_lost(struct ledger *ledger, u64 count)
{
	ledger->lost += count;
}

/* Only one thread runs on a CPU, so another that seems to has left unseen: it exits or execs. */
static void cpu_claim(struct ledger *ledger, const struct sample *who, bool is_leaving)
{
	u32 *running = &ledger->running[who->cpu % CPU_LIMIT];
	struct entry *other =
		*running && *running != who->tid ? thread_find(ledger, *running) : NULL;

	if (other && stint_state(&other->stint) == STATE_RUNNING &&
	    other->stint.sample.cpu == who->cpu) {
		stint_write(ledger, other, who->time_ns, 0);
		g_hash_table_remove(ledger->threads, GUINT_TO_POINTER(*running));
	}
	*running = is_leaving ? 0 : who->tid;
}

/* The thread of an event that shows what it did until then: it ran, or it did not. */
static struct entry *thread_meet(struct ledger *ledger, const struct sample *who, bool was_running)
{
	struct entry *thread = thread_find(ledger, who->tid);
	enum thread_state state = was_running ? STATE_RUNNING : STATE_BLOCKED;

	if (!thread) {
		thread = thread_add(ledger, who, state,
				    ledger->has_strangers ? ledger->opened_ns : who->time_ns);
		thread->stint.flags = STINT_BEGAN_EARLIER;
	}
	if (who->time_ns < thread->peeked_ns) {
		thread->has_place = false;
		thread->peeked_ns = 0;
		if (thread->is_assumed)
			thread->stint.sample.event = state;
	}
	/* /proc shows the same letter for running and for being ready to. */
	if (thread->is_assumed && !was_running && stint_state(&thread->stint) == STATE_RUNNING)
		thread->stint.sample.event = STATE_READY;
	else if (thread->is_assumed && was_running)
		thread->stint.sample.event = STATE_RUNNING;
	thread->is_assumed = false;
	return thread;
}

static void out_take(struct ledger *ledger, const struct sample *who)
{
	struct entry *thread = thread_meet(ledger, who, true);
	bool was_running = stint_state(&thread->stint) == STATE_RUNNING;

	stint_write(ledger, thread, who->time_ns, was_running ? 0 : STINT_UNFINISHED);
	state_begin(thread, who->event, who->time_ns);
	thread->stint.sample.cpu = who->cpu;
	thread->has_place &= was_running;
	if (!thread->has_place && ledger->options.expects_stacks)
		thread->stint.flags |= STINT_STACK_LOST;
}

static void in_take(struct ledger *ledger, const struct sample *who)
{
	struct entry *thread = thread_meet(ledger, who, false);

	/* A wake-up can overtake the switch that it answers. */
	if (thread->woken_ns)
		thread->woken_ns = MAX(thread->woken_ns, thread->began_ns);
	stint_write(ledger, thread, who->time_ns, 0);
	state_begin(thread, STATE_RUNNING, who->time_ns);
	thread->stint.sample.cpu = who->cpu;
	thread->has_place = false;
	thread->woken_ns = 0;
}

static void interrupt_keep(struct entry *thread, struct blob chain)
{
	size_t size = MIN(chain.size, STINT_MAX_WAKER_DEPTH * sizeof(u64));

	thread->stint.flags |= STINT_WOKEN_BY_INTERRUPT;
	if (!size)
		return;
	if (!thread->waker_chain)
		thread->waker_chain = g_new(u64, STINT_MAX_WAKER_DEPTH);
	memcpy(thread->waker_chain, chain.bytes, size);
	thread->stint.waker_chain = (struct blob){ thread->waker_chain, size };
}

static void wake_take(struct ledger *ledger, const struct switch_event *event)
{
	struct entry *thread = thread_find(ledger, event->sample.tid);

	if (!thread)
		return;
	thread->woken_ns = event->sample.time_ns;
	waker_drop(&thread->stint);
	thread->stint.waker_pid = event->waker_pid;
	thread->stint.waker_tid = event->waker_tid;
	if (event->by_interrupt)
		interrupt_keep(thread, event->waker_chain);
}

static void exec_take(struct ledger *ledger, const struct sample *who)
{
	struct entry *thread = thread_find(ledger, who->tid);

	/* The timeline has another process from here on. */
	if (thread && !thread->is_assumed)
		stint_write(ledger, thread, who->time_ns, 0);
	thread_add(ledger, who, STATE_RUNNING, who->time_ns);
}

/* It is kept for a while, so that its last switches do not bring it back. */
static void exit_take(struct ledger *ledger, const struct sample *who)
{
	struct entry *thread = thread_meet(ledger, who, true);

	stint_write(ledger, thread, who->time_ns, 0);
	thread->exited_ns = who->time_ns;
}

static void thread_peek(struct ledger *ledger, struct entry *thread)
{
	struct record_stint place = { .sample = thread->stint.sample };

	if (is_blocked(thread) && peek_place(ledger->peeker, &place)) {
		place_keep(thread, &place);
		thread->stint.flags &= ~(u32)STINT_STACK_LOST;
		thread->stint.flags |= STINT_PEEKED;
	}
	thread->peeked_ns = monotonic_ns();
}

/* Takes a thread to have been since @time_ns as /proc shows it now, until an event says more. */
static void thread_assume(struct ledger *ledger, u32 pid, u32 tid, u64 time_ns, u32 flags)
{
	struct entry *thread;
	struct proc_task task;

	if (!proc_read_task(pid, tid, &task) || task.is_exiting ||
	    (task.is_kernel && task.state != 'R'))
		return;
	thread = thread_add(ledger, &(struct sample){ .pid = pid, .tid = tid, .cpu = task.cpu },
			    task.state == 'R' ? STATE_RUNNING : STATE_BLOCKED, time_ns);
	thread->stint.flags = flags;
	thread->is_assumed = true;
	thread_peek(ledger, thread);
}

void ledger_take(struct ledger *ledger, const struct switch_event *event)
{
	const struct sample *who = &event->sample;

	if (!ledger->is_open || who->time_ns < ledger->opened_ns) {
		ledger->lost += ledger->is_after_loss && event->type != SWITCH_WAKE &&
				event->type != SWITCH_STACK;
		return;
	}
	time_advance(ledger, who->time_ns);
	if (event->type != SWITCH_WAKE && event->type != SWITCH_NEW)
		cpu_claim(ledger, who, event->type == SWITCH_OUT || event->type == SWITCH_EXIT);
	if (!who->tid)
		return;
	switch (event->type) {
	case SWITCH_STACK:
		place_keep(thread_meet(ledger, who, true),
			   &(struct record_stint){ .sample = *who, .argument = event->argument });
		break;
	case SWITCH_OUT:
		out_take(ledger, who);
		break;
	case SWITCH_IN:
		in_take(ledger, who);
		break;
	case SWITCH_WAKE:
		wake_take(ledger, event);
		break;
	case SWITCH_NEW:
		if (ledger->options.misses_starts)
			thread_assume(ledger, who->pid, who->tid, who->time_ns + FORK_SLACK_NS, 0);
		else
			thread_add(ledger, who, STATE_READY, who->time_ns);
		break;
	case SWITCH_EXEC:
		exec_take(ledger, who);
		break;
	case SWITCH_EXIT:
		exit_take(ledger, who);
		break;
	}
}

u64 ledger_survey_ns(const struct ledger *ledger)
{
	return ledger->has_strangers ? ledger->opened_ns : 0;
}

void ledger_survey(struct ledger *ledger, u32 pid)
{
	g_autoptr(GArray) tids = proc_list_threads(pid);

	array_for_each(const u32, tid, tids)
		if (!thread_find(ledger, *tid))
			thread_assume(ledger, pid, *tid, ledger->opened_ns, STINT_BEGAN_EARLIER);
}

void ledger_end_survey(struct ledger *ledger)
{
	ledger->has_strangers = false;
}

void ledger_peek(struct ledger *ledger)
{
	u64 least_ns = MAX(PEEK_AGE_NS, ledger->options.min_wait_ns / 2);
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, ledger->threads);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct entry *thread = value;

		if (is_blocked(thread) && !thread->has_place && !thread->peeked_ns &&
		    !thread->exited_ns && thread->began_ns + least_ns < ledger->settled_ns)
			thread_peek(ledger, thread);
	}
}
