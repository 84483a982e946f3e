// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/timeline/timeline.h"

/* /proc gives start times in ticks of 10 ms, and a fork record comes a little after the start. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

struct timeline {
	GHashTable *processes; /* by PID, the last of each */
	struct file_set files;
	u64 last_serial;
	struct history gaps; /* each entry's number is the time at which the gap ends */
	struct history runs;
	/* In pause histories, a number is 2 * the record's rank among all pauses + paused. */
	struct history paused;
	u64 pause_count;
};

static void thread_free(void *data)
{
	struct thread *thread = data;

	history_deinit(&thread->name);
	spans_deinit(&thread->tasks);
	g_free(thread);
}

/* Also frees the earlier processes with its PID. */
static void process_free(struct process *process)
{
	while (process) {
		struct process *earlier = process->earlier;

		g_free(process->name);
		address_space_deinit(&process->space);
		g_hash_table_unref(process->threads);
		history_deinit(&process->paused);
		spans_deinit(&process->frames);
		g_free(process);
		process = earlier;
	}
}

struct thread *process_thread(const struct process *process, u32 tid)
{
	return g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
}

/* The running thread @tid, which is added if need be. */
static struct thread *process_thread_enter(struct process *process, u32 tid)
{
	struct thread *thread = process_thread(process, tid);

	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->tid = tid;
		g_hash_table_insert(process->threads, GUINT_TO_POINTER(tid), thread);
	}
	if (thread->until_ns != UINT64_MAX)
		process->running_threads++;
	thread->until_ns = UINT64_MAX;
	process->until_ns = UINT64_MAX;
	return thread;
}

/* The process ends with its last thread. */
static void process_thread_exit(struct process *process, u32 tid, u64 time_ns)
{
	struct thread *thread = process_thread_enter(process, tid);

	thread->until_ns = time_ns;
	/* A later thread with this ID starts outside any task. */
	while (thread->tasks.open && thread->tasks.open->len)
		spans_end(&thread->tasks, time_ns, "");
	if (!--process->running_threads)
		process->until_ns = time_ns;
}

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->processes = g_hash_table_new(NULL, NULL);
	file_set_init(&timeline->files);
	return timeline;
}

static void entry_free(void *key, void *process, void *unused)
{
	process_free(process);
}

void timeline_free(struct timeline *timeline)
{
	g_hash_table_foreach(timeline->processes, entry_free, NULL);
	g_hash_table_unref(timeline->processes);
	file_set_deinit(&timeline->files);
	history_deinit(&timeline->gaps);
	history_deinit(&timeline->runs);
	history_deinit(&timeline->paused);
	g_free(timeline);
}

static struct process *last_process(const struct timeline *timeline, u32 pid)
{
	return g_hash_table_lookup(timeline->processes, GUINT_TO_POINTER(pid));
}

static struct process *process_add(struct timeline *timeline, u32 pid, u64 time_ns,
				   const char *name)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){
		.pid = pid,
		.start_ns = time_ns,
		.serial = ++timeline->last_serial,
		.name = g_strdup(name ?: ""),
		.since_ns = time_ns,
		.until_ns = UINT64_MAX,
		.gap_ns = UINT64_MAX,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
		.earlier = last_process(timeline, pid),
	};
	address_space_init(&process->space);
	if (process->earlier)
		process->earlier->until_ns = MIN(process->earlier->until_ns, time_ns);
	g_hash_table_insert(timeline->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

/* A record may be about a process that no earlier one has introduced. */
static struct process *process_get(struct timeline *timeline, u32 pid, u64 time_ns)
{
	return last_process(timeline, pid) ?: process_add(timeline, pid, time_ns, NULL);
}

/* After an exec or a gap: takes over the identity and pause of the earlier one with its PID. */
static void process_continue(struct process *process)
{
	const struct process *earlier = process->earlier;
	u64 paused = history_last(&earlier->paused)->number;

	process->start_ns = earlier->start_ns;
	process->exec_count = earlier->exec_count;
	if (paused)
		history_add(&process->paused, process->since_ns, paused, NULL);
}

static void thread_name(struct process *process, u32 tid, u64 time_ns, const char *name)
{
	history_add(&process_thread_enter(process, tid)->name, time_ns, 0,
		    name && *name ? name : NULL);
}

static bool is_same_start(u64 a_ns, u64 b_ns)
{
	return MAX(a_ns, b_ns) - MIN(a_ns, b_ns) < START_TOLERANCE_NS;
}

static void apply_process(struct timeline *timeline, const struct record_task *task)
{
	struct process *known = last_process(timeline, task->pid);
	struct process *process;

	if (known && known->until_ns == UINT64_MAX && known->gap_ns == UINT64_MAX) {
		if (!*known->name) {
			g_free(known->name);
			known->name = g_strdup(task->name ?: "");
		}
		return;
	}
	process = process_add(timeline, task->pid, task->time_ns, task->name);
	process->start_ns = task->start_ns;
	process->exec_count = task->exec_count;
	if (known && is_same_start(known->start_ns, task->start_ns)) {
		process_continue(process);
		/* Another name after a gap is all that shows of an exec inside it. */
		process->exec_count += strcmp(known->name, process->name) != 0;
	}
}

/* A pause holds for one process alone; a resume, which may end --start-paused, is inherited. */
static void resume_inherit(struct process *child, const struct process *parent)
{
	u64 number = history_last(&parent->paused)->number;

	if (number && !(number & 1))
		history_add(&child->paused, child->since_ns, number, NULL);
}

static void apply_fork(struct timeline *timeline, const struct record_task *task)
{
	struct process *parent = last_process(timeline, task->parent_pid);
	const struct thread *creator = parent ? process_thread(parent, task->parent_tid) : NULL;
	const char *name = creator ? history_last(&creator->name)->text : NULL;
	struct process *process;

	if (task->pid == task->parent_pid) {
		thread_name(process_get(timeline, task->pid, task->time_ns), task->tid,
			    task->time_ns, name);
		return;
	}
	process = process_add(timeline, task->pid, task->time_ns, name);
	if (parent && parent->gap_ns == UINT64_MAX)
		address_space_inherit(&process->space, &parent->space);
	if (parent)
		resume_inherit(process, parent);
	thread_name(process, task->tid, task->time_ns, name);
}

static void apply_exec(struct timeline *timeline, const struct record_task *task)
{
	struct process *process = process_add(timeline, task->pid, task->time_ns, task->name);

	if (process->earlier)
		process_continue(process);
	process->exec_count++;
	thread_name(process, task->pid, task->time_ns, task->name);
}

static void entry_note_gap(void *key, void *value, void *time_ns)
{
	struct process *process = value;

	process->gap_ns = MIN(process->gap_ns, *(u64 *)time_ns);
}

static void apply_gap(struct timeline *timeline, struct record_gap gap)
{
	u64 until_ns = MAX(gap.until_ns, history_last(&timeline->gaps)->number);

	history_add(&timeline->gaps, gap.time_ns, until_ns, NULL);
	g_hash_table_foreach(timeline->processes, entry_note_gap, &gap.time_ns);
}

static void apply_pause(struct timeline *timeline, const struct record_pause *pause)
{
	struct history *history =
		pause->pid ? &process_get(timeline, pause->pid, pause->time_ns)->paused :
			     &timeline->paused;

	history_add(history, pause->time_ns, 2 * ++timeline->pause_count + !!pause->paused, NULL);
}

static struct spans *spans_get(struct timeline *timeline, const struct record_task *task)
{
	struct process *process = process_get(timeline, task->pid, task->time_ns);

	return task->tid ? &process_thread_enter(process, task->tid)->tasks : &process->frames;
}

void timeline_apply(struct timeline *timeline, const struct record *record)
{
	const struct record_task *task = &record->task;
	u64 time_ns = record->time_ns;

	switch (record->type) {
	case RECORD_PROCESS:
		apply_process(timeline, task);
		break;
	case RECORD_FORK:
		apply_fork(timeline, task);
		break;
	case RECORD_EXEC:
		apply_exec(timeline, task);
		break;
	case RECORD_NAME:
		thread_name(process_get(timeline, task->pid, time_ns), task->tid, time_ns,
			    task->name);
		break;
	case RECORD_EXIT:
		process_thread_exit(process_get(timeline, task->pid, time_ns), task->tid, time_ns);
		break;
	case RECORD_MAPPING:
		address_space_map(&process_get(timeline, record->mapping.pid, time_ns)->space,
				  &timeline->files, &record->mapping);
		break;
	case RECORD_GAP:
		apply_gap(timeline, record->gap);
		break;
	case RECORD_PAUSE:
		apply_pause(timeline, &record->pause);
		break;
	case RECORD_SPAN_BEGIN:
		spans_begin(spans_get(timeline, task), time_ns, task->name ?: "");
		break;
	case RECORD_SPAN_END:
		spans_end(spans_get(timeline, task), time_ns, task->name ?: "");
		break;
	case RECORD_RUN:
		history_add(&timeline->runs, time_ns, record->run.number, NULL);
		break;
	default:
		break;
	}
}

static bool has_expired(u64 until_ns, u64 before_ns)
{
	return until_ns < before_ns && before_ns - until_ns > EXIT_GRACE_NS;
}

static gboolean thread_forget(void *key, void *value, void *before_ns)
{
	struct thread *thread = value;

	history_forget(&thread->name, *(u64 *)before_ns);
	history_forget(&thread->tasks.innermost, *(u64 *)before_ns);
	return has_expired(thread->until_ns, *(u64 *)before_ns);
}

static void process_forget(struct process *process, u64 before_ns)
{
	g_hash_table_foreach_remove(process->threads, thread_forget, &before_ns);
	address_space_forget(&process->space, before_ns);
	history_forget(&process->paused, before_ns);
	history_forget(&process->frames.innermost, before_ns);
}

struct forgetting {
	u64 before_ns;
	u64 gap_end_ns;
	u64 kept;
};

static gboolean entry_forget(void *key, void *value, void *context)
{
	struct forgetting *forget = context;
	struct process *last = value;

	/* A process that was not restated after a gap has ended inside it. */
	if (has_expired(last->until_ns, forget->before_ns) ||
	    (last->gap_ns != UINT64_MAX && has_expired(forget->gap_end_ns, forget->before_ns))) {
		process_free(last);
		return TRUE;
	}
	for (struct process *process = last; process; process = process->earlier) {
		process_forget(process, forget->before_ns);
		forget->kept += 1 + g_hash_table_size(process->threads);
		if (process->since_ns <= forget->before_ns)
			process_free(g_steal_pointer(&process->earlier));
	}
	return FALSE;
}

u64 timeline_forget(struct timeline *timeline, u64 before_ns)
{
	struct forgetting forget = { before_ns, history_last(&timeline->gaps)->number };

	g_hash_table_foreach_remove(timeline->processes, entry_forget, &forget);
	history_forget(&timeline->gaps, before_ns);
	history_forget(&timeline->runs, before_ns);
	history_forget(&timeline->paused, before_ns);
	return forget.kept;
}

struct restatement {
	record_emitter *emit;
	void *context;
	u64 time_ns;
	u64 paused;		       /* the last number of the whole recording's pauses */
	const struct process *process; /* the one at hand */
};

#define RESTATE(to, type, member, ...) \
	(to)->emit((to)->context,      \
		   &(struct record){ type, .member = { (to)->time_ns, __VA_ARGS__ } })

static void spans_restate(const struct restatement *to, const struct spans *spans, u32 tid)
{
	if (spans->open)
		pointers_for_each(char, name, spans->open)
			RESTATE(to, RECORD_SPAN_BEGIN, task, to->process->pid, tid, name);
}

static void thread_restate(void *key, void *value, void *context)
{
	const struct restatement *to = context;
	const struct thread *thread = value;

	RESTATE(to, RECORD_NAME, task, to->process->pid, thread->tid,
		history_last(&thread->name)->text);
	spans_restate(to, &thread->tasks, thread->tid);
}

static void exit_restate(void *key, void *value, void *context)
{
	const struct restatement *to = context;
	const struct thread *thread = value;

	if (thread->until_ns != UINT64_MAX)
		RESTATE(to, RECORD_EXIT, task, to->process->pid, thread->tid);
}

static void process_restate(void *key, void *value, void *context)
{
	struct restatement *to = context;
	const struct process *process = to->process = value;
	u64 own = history_last(&process->paused)->number;

	if (process->gap_ns == UINT64_MAX) {
		RESTATE(to, RECORD_PROCESS, task, process->pid, process->pid, process->name,
			.start_ns = process->start_ns, .exec_count = process->exec_count);
		mappings_for_each(mapping, process->space.current)
			RESTATE(to, RECORD_MAPPING, mapping, process->pid, mapping->addr,
				mapping->end_addr - mapping->addr, mapping->file_offset,
				mapping->file->path, mapping->file->id);
		spans_restate(to, &process->frames, 0);
		g_hash_table_foreach(process->threads, thread_restate, to);
		g_hash_table_foreach(process->threads, exit_restate, to);
	}
	if (own > to->paused)
		RESTATE(to, RECORD_PAUSE, pause, process->pid, own & 1);
}

void timeline_restate(const struct timeline *timeline, u64 time_ns, record_emitter *emit,
		      void *context)
{
	struct restatement to = { emit, context, time_ns, history_last(&timeline->paused)->number };
	u64 gap_end_ns = history_last(&timeline->gaps)->number;
	u64 run = history_last(&timeline->runs)->number;

	if (gap_end_ns > time_ns)
		RESTATE(&to, RECORD_GAP, gap, gap_end_ns);
	if (run)
		RESTATE(&to, RECORD_RUN, run, run);
	if (to.paused)
		RESTATE(&to, RECORD_PAUSE, pause, 0, to.paused & 1);
	g_hash_table_foreach(timeline->processes, process_restate, &to);
}

const struct process *timeline_process(const struct timeline *timeline, u32 pid, u64 time_ns)
{
	const struct process *process = last_process(timeline, pid);

	while (process && process->since_ns > time_ns)
		process = process->earlier;
	return process;
}

static const struct process *task_find(const struct timeline *timeline, struct known_task *task,
				       u32 pid, u32 tid, u64 time_ns)
{
	const struct process *process = task->process;

	if (!task->is_latest || process->pid != pid || process->since_ns > time_ns) {
		process = timeline_process(timeline, pid, time_ns);
		*task = (struct known_task){ process, NULL,
					     process && process == last_process(timeline, pid) };
	}
	if (process && (!task->thread || task->thread->tid != tid))
		task->thread = process_thread(process, tid);
	return process;
}

void timeline_context(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns,
		      struct sample_context *context)
{
	timeline_context_after(timeline, &(struct known_task){}, pid, tid, time_ns, context);
}

void timeline_context_after(const struct timeline *timeline, struct known_task *task, u32 pid,
			    u32 tid, u64 time_ns, struct sample_context *context)
{
	const struct process *process = task_find(timeline, task, pid, tid, time_ns);
	u64 paused = history_at(&timeline->paused, time_ns)->number;
	const struct history_entry *span;
	const struct thread *thread;
	u64 own;

	*context = (struct sample_context){
		.process = process,
		.run = history_at(&timeline->runs, time_ns)->number,
		.paused = paused & 1,
		.in_gap = time_ns < history_at(&timeline->gaps, time_ns)->number,
	};
	if (!process)
		return;
	own = history_at(&process->paused, time_ns)->number;
	context->paused = MAX(paused, own) & 1;
	context->in_gap |= time_ns >= process->gap_ns;
	span = history_at(&process->frames.innermost, time_ns);
	context->frame = span->text;
	context->task_since_ns = span->since_ns;
	thread = task->thread;
	if (thread) {
		context->thread_name = history_at(&thread->name, time_ns)->text;
		span = history_at(&thread->tasks.innermost, time_ns);
		context->task = span->text;
		context->task_since_ns = MAX(context->task_since_ns, span->since_ns);
	}
}

u64 timeline_context_end(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns)
{
	const struct process *process = timeline_process(timeline, pid, time_ns);
	const struct thread *thread = process ? process_thread(process, tid) : NULL;
	const struct history *histories[] = {
		&timeline->paused,
		process ? &process->paused : NULL,
		process ? &process->frames.innermost : NULL,
		thread ? &thread->tasks.innermost : NULL,
	};
	u64 end_ns = UINT64_MAX;

	for (size_t i = 0; i < G_N_ELEMENTS(histories) && histories[i]; i++) {
		u64 next_ns = history_next_ns(histories[i], time_ns);

		end_ns = MIN(end_ns, next_ns);
	}
	return end_ns;
}
