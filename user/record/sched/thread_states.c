// SPDX-License-Identifier: GPL-2.0-only
#include "base/buffer.h"
#include "base/clock.h"
#include "linux/proc.h"
#include "record/sched/proc_stack.h"
#include "record/sched/thread_states.h"
#include "record/sched/wait_argument.h"
#include "record/source/stack_copy.h"

#define CUT_INTERVAL_NS (500 * NS_PER_MS)
/* A wait repeats its stack in each piece, so it is cut less often than a run. */
#define WAIT_PIECE_NS NS_PER_S
/* The timeline has its own record of a fork, with a slightly different time. */
#define FORK_SLACK_NS (100 * NS_PER_US)
#define PROC_READ_AGE_NS (2 * NS_PER_MS)
#define WAKER_NAME_SLOTS 256

struct thread_entry {
	struct record_sched_interval interval; /* the open one; its weight is not set yet */
	u64 began_ns;			       /* before any cut */
	u64 woken_ns;	  /* of the last wake-up, which the waker fields describe */
	u64 proc_read_ns; /* when /proc was read; an earlier switch voids what it said */
	u64 exited_ns;
	bool has_site;	 /* the address and stack of the present or coming wait */
	bool is_assumed; /* its state is from /proc, not from an event */
	struct buffer stack_storage;
	u64 *waker_chain; /* the interval's; NULL until an interrupt first wakes it */
};

struct waker_name {
	u32 tid;
	u64 expires_ns;
	char text[16];
};

struct thread_states {
	struct thread_states_options options;
	struct sample_sink *sink;
	GHashTable *threads;	/* by TID */
	u32 running[CPU_LIMIT]; /* a TID or 0 */
	bool is_open;
	bool has_unknown;
	bool is_after_loss;
	u64 opened_ns;
	u64 settled_ns;
	u64 cut_ns;
	u64 lost;
	enum loss_cause loss_cause;
	struct proc_stack *proc_stack;
	struct waker_name waker_names[WAKER_NAME_SLOTS];
};

static void thread_free(void *data)
{
	struct thread_entry *thread = data;

	buffer_deinit(&thread->stack_storage);
	g_free(thread->waker_chain);
	g_free(thread);
}

struct thread_states *thread_states_new(const struct thread_states_options *options)
{
	struct thread_states *states = g_new0(struct thread_states, 1);

	states->options = *options;
	states->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	states->proc_stack = proc_stack_new(options->call_graph, options->stack_size);
	return states;
}

void thread_states_free(struct thread_states *states)
{
	g_hash_table_unref(states->threads);
	g_free(states->proc_stack);
	g_free(states);
}

void thread_states_connect(struct thread_states *states, struct sample_sink *sink)
{
	states->sink = sink;
}

static struct thread_entry *thread_find(const struct thread_states *states, u32 tid)
{
	return g_hash_table_lookup(states->threads, GUINT_TO_POINTER(tid));
}

static void state_begin(struct thread_entry *thread, enum thread_state state, u64 time_ns)
{
	thread->interval.sample.event = state;
	thread->interval.sample.time_ns = thread->began_ns = time_ns;
	thread->interval.flags &= INTERVAL_WOKEN_BY_INTERRUPT;
	thread->proc_read_ns = 0;
	thread->is_assumed = false;
}

static struct thread_entry *thread_add(struct thread_states *states, const struct sample *who,
				       enum thread_state state, u64 time_ns)
{
	struct thread_entry *thread = g_new0(struct thread_entry, 1);

	thread->interval.sample =
		(struct sample){ .pid = who->pid, .tid = who->tid, .cpu = who->cpu };
	state_begin(thread, state, time_ns);
	g_hash_table_insert(states->threads, GUINT_TO_POINTER(who->tid), thread);
	return thread;
}

/* Replaces what @storage held. */
static const struct sample_stack *stack_keep(struct buffer *storage,
					     const struct sample_stack *stack)
{
	buffer_reserve(storage, stack_copy_size(stack));
	return stack_copy(storage->bytes, stack);
}

static void site_keep(struct thread_entry *thread, const struct record_sched_interval *site)
{
	struct record_sched_interval *interval = &thread->interval;

	interval->sample.ip = site->sample.ip;
	interval->sample.mode = site->sample.mode;
	interval->sample.stack =
		site->sample.stack ? stack_keep(&thread->stack_storage, site->sample.stack) : NULL;
	interval->argument = site->argument;
	interval->kind = site->kind;
	thread->has_site = true;
}

static void site_drop(struct record_sched_interval *interval)
{
	interval->sample.ip = interval->argument = 0;
	interval->sample.mode = MODE_USER;
	interval->sample.stack = NULL;
	interval->kind = WAIT_NONE;
	interval->flags &= ~(u32)(INTERVAL_FROM_PROC | INTERVAL_STACK_LOST);
}

static void waker_drop(struct record_sched_interval *interval)
{
	interval->waker_pid = interval->waker_tid = 0;
	interval->waker_chain.size = 0;
	interval->flags &= ~(u32)INTERVAL_WOKEN_BY_INTERRUPT;
}

static const char *waker_name(struct thread_states *states, u32 pid, u32 tid, u64 time_ns)
{
	struct waker_name *name = &states->waker_names[tid % WAKER_NAME_SLOTS];
	struct proc_task task;

	if (!tid || thread_find(states, tid))
		return NULL;
	if (name->tid != tid || time_ns > name->expires_ns) {
		*name = (struct waker_name){ .tid = tid, .expires_ns = time_ns + NS_PER_S };
		if (proc_is_ours() && proc_read_task(pid, tid, &task))
			g_strlcpy(name->text, task.name, sizeof(name->text));
	}
	return name->text;
}

static bool is_blocked(const struct thread_entry *thread)
{
	return sched_interval_state(&thread->interval) >= STATE_BLOCKED;
}

static bool was_woken(const struct thread_entry *thread)
{
	return is_blocked(thread) && thread->woken_ns >= thread->began_ns;
}

/* Writes the open interval up to @end_ns, and leaves the rest of it open. */
static void interval_write(struct thread_states *states, struct thread_entry *thread, u64 end_ns,
			   u32 flags)
{
	struct record record = { .type = RECORD_SCHED_INTERVAL, .interval = thread->interval };
	struct record_sched_interval *interval = &record.interval;
	bool is_wait = sched_interval_state(interval) != STATE_RUNNING;
	bool is_short = is_wait && end_ns - thread->began_ns < states->options.min_wait_ns;

	if (end_ns <= interval->sample.time_ns || thread->exited_ns)
		return;
	interval->sample.weight = end_ns - interval->sample.time_ns;
	interval->flags |= flags | (is_short ? INTERVAL_SHORT : 0);
	if (!is_wait || is_short || !thread->has_site)
		site_drop(interval);
	if (is_wait && !is_short && !thread->has_site)
		interval->flags |= thread->interval.flags & INTERVAL_STACK_LOST;
	if (is_short || !was_woken(thread))
		waker_drop(interval);
	if (was_woken(thread)) {
		interval->ready_ns =
			end_ns - CLAMP(thread->woken_ns, interval->sample.time_ns, end_ns);
		interval->waker_name =
			waker_name(states, interval->waker_pid, interval->waker_tid, end_ns);
		thread->interval.sample.event = STATE_READY;
	}
	if (cpu_list_has(states->options.cpus, interval->sample.cpu))
		sample_sink_add_interval(states->sink, &record);
	thread->interval.sample.time_ns = end_ns;
	thread->interval.flags &= ~(u32)INTERVAL_BEGAN_EARLIER;
}

static gboolean thread_cut(void *key, void *value, void *context)
{
	struct thread_entry *thread = value;
	struct thread_states *states = context;
	const struct sample *open = &thread->interval.sample;
	u64 time_ns = states->cut_ns;

	if (thread->exited_ns)
		return thread->exited_ns + EXIT_GRACE_NS < time_ns;
	if (open->event == STATE_RUNNING ||
	    (open->time_ns + WAIT_PIECE_NS <= time_ns &&
	     time_ns - thread->began_ns >= states->options.min_wait_ns))
		interval_write(states, thread, time_ns, INTERVAL_CONTINUES);
	return FALSE;
}

static void time_advance(struct thread_states *states, u64 time_ns)
{
	states->settled_ns = MAX(states->settled_ns, time_ns);
	while (states->is_open && states->cut_ns + CUT_INTERVAL_NS <= time_ns) {
		states->cut_ns += CUT_INTERVAL_NS;
		g_hash_table_foreach_remove(states->threads, thread_cut, states);
	}
}

static void loss_write(struct thread_states *states, u64 from_ns, u64 until_ns)
{
	sample_sink_add_loss(states->sink, RECORD_SWITCH_LOSS,
			     &(struct record_loss){ .time_ns = from_ns,
						    .until_ns = until_ns,
						    .count = states->lost,
						    .cause = states->loss_cause });
	states->lost = 0;
}

void thread_states_settle(struct thread_states *states, u64 time_ns)
{
	time_advance(states, time_ns);
	if (states->lost)
		loss_write(states, time_ns, time_ns);
}

void thread_states_open(struct thread_states *states, u64 time_ns, bool has_unknown)
{
	states->is_open = true;
	states->has_unknown = has_unknown;
	states->opened_ns = states->cut_ns = MAX(states->opened_ns, time_ns);
}

void thread_states_close(struct thread_states *states, u64 time_ns)
{
	GHashTableIter iter;
	void *thread;

	time_advance(states, time_ns);
	g_hash_table_iter_init(&iter, states->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread))
		interval_write(states, thread, time_ns, INTERVAL_UNFINISHED);
	g_hash_table_remove_all(states->threads);
	memset(states->running, 0, sizeof(states->running));
	states->is_open = states->has_unknown = states->is_after_loss = false;
}

void thread_states_lose(struct thread_states *states, u64 from_ns, u64 until_ns,
			enum loss_cause cause)
{
	from_ns = MAX(from_ns, MAX(states->settled_ns, states->opened_ns));
	if (!states->is_open || until_ns <= from_ns)
		return;
	thread_states_close(states, from_ns);
	states->loss_cause = cause;
	loss_write(states, from_ns, until_ns);
	thread_states_open(states, until_ns, true);
	states->is_after_loss = true;
}

void thread_states_count_lost(struct thread_states *states, u64 count)
{
	states->lost += count;
}

/* Only one thread runs on a CPU, so another that seems to has left unseen: it exits or execs. */
static void cpu_claim(struct thread_states *states, const struct sample *who, bool is_leaving)
{
	u32 *running = &states->running[who->cpu % CPU_LIMIT];
	struct thread_entry *other =
		*running && *running != who->tid ? thread_find(states, *running) : NULL;

	if (other && sched_interval_state(&other->interval) == STATE_RUNNING &&
	    other->interval.sample.cpu == who->cpu) {
		interval_write(states, other, who->time_ns, 0);
		g_hash_table_remove(states->threads, GUINT_TO_POINTER(*running));
	}
	*running = is_leaving ? 0 : who->tid;
}

/* Finds or adds an event's thread. The event shows whether it was running until then. */
static struct thread_entry *thread_get(struct thread_states *states, const struct sample *who,
				       bool was_running)
{
	struct thread_entry *thread = thread_find(states, who->tid);
	enum thread_state state = was_running ? STATE_RUNNING : STATE_BLOCKED;

	if (!thread) {
		thread = thread_add(states, who, state,
				    states->has_unknown ? states->opened_ns : who->time_ns);
		thread->interval.flags = INTERVAL_BEGAN_EARLIER;
	}
	if (who->time_ns < thread->proc_read_ns) {
		thread->has_site = false;
		thread->proc_read_ns = 0;
		if (thread->is_assumed)
			thread->interval.sample.event = state;
	}
	/* /proc shows the same letter for running and for being ready to. */
	if (thread->is_assumed && !was_running &&
	    sched_interval_state(&thread->interval) == STATE_RUNNING)
		thread->interval.sample.event = STATE_READY;
	else if (thread->is_assumed && was_running)
		thread->interval.sample.event = STATE_RUNNING;
	thread->is_assumed = false;
	return thread;
}

static void stack_take(struct thread_states *states, const struct switch_event *event)
{
	struct record_sched_interval site = { .sample = event->sample,
					      .argument = event->argument };

	if (states->options.call_graph == CALL_GRAPH_UNWIND)
		site.argument = wait_argument_censor(site.argument, site.sample.stack);
	site_keep(thread_get(states, &site.sample, true), &site);
}

static void out_take(struct thread_states *states, const struct sample *who)
{
	struct thread_entry *thread = thread_get(states, who, true);
	bool was_running = sched_interval_state(&thread->interval) == STATE_RUNNING;

	interval_write(states, thread, who->time_ns, was_running ? 0 : INTERVAL_UNFINISHED);
	state_begin(thread, who->event, who->time_ns);
	thread->interval.sample.cpu = who->cpu;
	thread->has_site &= was_running;
	if (!thread->has_site && states->options.expects_stacks)
		thread->interval.flags |= INTERVAL_STACK_LOST;
}

static void in_take(struct thread_states *states, const struct sample *who)
{
	struct thread_entry *thread = thread_get(states, who, false);

	/* A wake-up can overtake the switch that it answers. */
	if (thread->woken_ns)
		thread->woken_ns = MAX(thread->woken_ns, thread->began_ns);
	interval_write(states, thread, who->time_ns, 0);
	state_begin(thread, STATE_RUNNING, who->time_ns);
	thread->interval.sample.cpu = who->cpu;
	thread->has_site = false;
	thread->woken_ns = 0;
}

static void interrupt_keep(struct thread_entry *thread, struct blob chain)
{
	size_t size = MIN(chain.size, INTERVAL_MAX_WAKER_DEPTH * sizeof(u64));

	thread->interval.flags |= INTERVAL_WOKEN_BY_INTERRUPT;
	if (!size)
		return;
	if (!thread->waker_chain)
		thread->waker_chain = g_new(u64, INTERVAL_MAX_WAKER_DEPTH);
	memcpy(thread->waker_chain, chain.bytes, size);
	thread->interval.waker_chain = (struct blob){ thread->waker_chain, size };
}

static void wake_take(struct thread_states *states, const struct switch_event *event)
{
	struct thread_entry *thread = thread_find(states, event->sample.tid);

	if (!thread)
		return;
	thread->woken_ns = event->sample.time_ns;
	waker_drop(&thread->interval);
	thread->interval.waker_pid = event->waker_pid;
	thread->interval.waker_tid = event->waker_tid;
	if (event->by_interrupt)
		interrupt_keep(thread, event->waker_chain);
}

static void exec_take(struct thread_states *states, const struct sample *who)
{
	struct thread_entry *thread = thread_find(states, who->tid);

	/* End the interval, as the timeline has a new program from here on. */
	if (thread && !thread->is_assumed)
		interval_write(states, thread, who->time_ns, 0);
	thread_add(states, who, STATE_RUNNING, who->time_ns);
}

/* The thread's entry is kept for a while, so that its last switches do not bring it back. */
static void exit_take(struct thread_states *states, const struct sample *who)
{
	struct thread_entry *thread = thread_get(states, who, true);

	interval_write(states, thread, who->time_ns, 0);
	thread->exited_ns = who->time_ns;
}

static void thread_read_proc(struct thread_states *states, struct thread_entry *thread)
{
	struct record_sched_interval site = { .sample = thread->interval.sample };

	if (is_blocked(thread) && proc_stack_read(states->proc_stack, &site)) {
		site_keep(thread, &site);
		thread->interval.flags &= ~(u32)INTERVAL_STACK_LOST;
		thread->interval.flags |= INTERVAL_FROM_PROC;
	}
	thread->proc_read_ns = monotonic_ns();
}

/* Takes a thread to have been since @time_ns as /proc shows it now, until an event says more. */
static void thread_assume(struct thread_states *states, u32 pid, u32 tid, u64 time_ns, u32 flags)
{
	struct thread_entry *thread;
	struct proc_task task;

	if (!proc_read_task(pid, tid, &task) || task.is_exiting ||
	    (task.is_kernel && task.state != 'R'))
		return;
	thread = thread_add(states, &(struct sample){ .pid = pid, .tid = tid, .cpu = task.cpu },
			    task.state == 'R' ? STATE_RUNNING : STATE_BLOCKED, time_ns);
	thread->interval.flags = flags;
	thread->is_assumed = true;
	thread_read_proc(states, thread);
}

void thread_states_take(struct thread_states *states, const struct switch_event *event)
{
	const struct sample *who = &event->sample;

	if (!states->is_open || who->time_ns < states->opened_ns) {
		states->lost += states->is_after_loss && event->type != SWITCH_WAKE &&
				event->type != SWITCH_STACK;
		return;
	}
	time_advance(states, who->time_ns);
	if (event->type != SWITCH_WAKE && event->type != SWITCH_NEW)
		cpu_claim(states, who, event->type == SWITCH_OUT || event->type == SWITCH_EXIT);
	if (!who->tid)
		return;
	switch (event->type) {
	case SWITCH_STACK:
		stack_take(states, event);
		break;
	case SWITCH_OUT:
		out_take(states, who);
		break;
	case SWITCH_IN:
		in_take(states, who);
		break;
	case SWITCH_WAKE:
		wake_take(states, event);
		break;
	case SWITCH_NEW:
		if (states->options.misses_starts)
			thread_assume(states, who->pid, who->tid, who->time_ns + FORK_SLACK_NS, 0);
		else
			thread_add(states, who, STATE_READY, who->time_ns);
		break;
	case SWITCH_EXEC:
		exec_take(states, who);
		break;
	case SWITCH_EXIT:
		exit_take(states, who);
		break;
	}
}

u64 thread_states_survey_ns(const struct thread_states *states)
{
	return states->has_unknown ? states->opened_ns : 0;
}

void thread_states_survey(struct thread_states *states, u32 pid)
{
	g_autoptr(GArray) tids = proc_list_threads(pid);

	array_for_each(const u32, tid, tids)
		if (!thread_find(states, *tid))
			thread_assume(states, pid, *tid, states->opened_ns, INTERVAL_BEGAN_EARLIER);
}

void thread_states_end_survey(struct thread_states *states)
{
	states->has_unknown = false;
}

void thread_states_poll_proc(struct thread_states *states)
{
	u64 least_ns = MAX(PROC_READ_AGE_NS, states->options.min_wait_ns / 2);
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, states->threads);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct thread_entry *thread = value;

		if (is_blocked(thread) && !thread->has_site && !thread->proc_read_ns &&
		    !thread->exited_ns && thread->began_ns + least_ns < states->settled_ns)
			thread_read_proc(states, thread);
	}
}
