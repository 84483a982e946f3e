// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "capture/timeline/timeline.h"

/* /proc gives start times in ticks of 10 ms, and a fork record comes a little after the start. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

struct timeline {
	GHashTable *processes; /* by PID, the last of each */
	struct file_set files;
	u64 last_serial;
	struct history gaps; /* numbers are their ends */
	struct history runs;
	/* In pause histories, a number is 2 * the record's rank among all pauses + paused. */
	struct history paused;
	u64 pause_count;
};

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
	struct process *process = process_new(pid, time_ns, name);

	process->serial = ++timeline->last_serial;
	process->earlier = last_process(timeline, pid);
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

/* After an exec or a gap: it is the same process as the one before with its PID. */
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

	if (known && known->until_ns == UINT64_MAX && known->doubt_ns == UINT64_MAX) {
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
	if (parent && parent->doubt_ns == UINT64_MAX)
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

static void entry_doubt(void *key, void *value, void *time_ns)
{
	struct process *process = value;

	process->doubt_ns = MIN(process->doubt_ns, *(u64 *)time_ns);
}

static void apply_gap(struct timeline *timeline, struct record_gap gap)
{
	u64 until_ns = MAX(gap.until_ns, history_last(&timeline->gaps)->number);

	history_add(&timeline->gaps, gap.time_ns, until_ns, NULL);
	g_hash_table_foreach(timeline->processes, entry_doubt, &gap.time_ns);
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
		history_add(&timeline->runs, time_ns, record->step.number, NULL);
		break;
	default:
		break;
	}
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

	/* One that was not restated after a gap has ended inside it. */
	if (has_expired(last->until_ns, forget->before_ns) ||
	    (last->doubt_ns != UINT64_MAX && has_expired(forget->gap_end_ns, forget->before_ns))) {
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

static void pause_restate(u32 pid, u64 number, u64 time_ns, record_emitter *emit, void *context)
{
	emit(context,
	     &(struct record){ .type = RECORD_PAUSE, .pause = { time_ns, pid, number & 1 } });
}

void timeline_restate(const struct timeline *timeline, u64 time_ns, record_emitter *emit,
		      void *context)
{
	u64 gap_end_ns = history_last(&timeline->gaps)->number;
	u64 paused = history_last(&timeline->paused)->number;
	u64 run = history_last(&timeline->runs)->number;
	GHashTableIter iter;
	void *value;

	if (gap_end_ns > time_ns)
		emit(context,
		     &(struct record){ .type = RECORD_GAP, .gap = { time_ns, gap_end_ns } });
	if (run)
		emit(context, &(struct record){ .type = RECORD_RUN, .step = { time_ns, run } });
	if (paused)
		pause_restate(0, paused, time_ns, emit, context);

	g_hash_table_iter_init(&iter, timeline->processes);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct process *process = value;
		u64 own = history_last(&process->paused)->number;

		if (process->doubt_ns == UINT64_MAX)
			process_restate(process, time_ns, emit, context);
		if (own > paused)
			pause_restate(process->pid, own, time_ns, emit, context);
	}
}

const struct process *timeline_process(const struct timeline *timeline, u32 pid, u64 time_ns)
{
	const struct process *process = last_process(timeline, pid);

	while (process && process->since_ns > time_ns)
		process = process->earlier;
	return process;
}

void timeline_context(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns,
		      struct sample_context *context)
{
	const struct process *process = timeline_process(timeline, pid, time_ns);
	u64 paused = history_at(&timeline->paused, time_ns)->number;
	const struct history_entry *span;
	const struct thread *thread;
	u64 own;

	*context = (struct sample_context){
		.process = process,
		.run = history_at(&timeline->runs, time_ns)->number,
		.paused = paused & 1,
		.doubtful = time_ns < history_at(&timeline->gaps, time_ns)->number,
	};
	if (!process)
		return;
	own = history_at(&process->paused, time_ns)->number;
	context->paused = MAX(paused, own) & 1;
	context->doubtful |= time_ns >= process->doubt_ns;
	span = history_at(&process->frames.innermost, time_ns);
	context->frame = span->text;
	context->task_since_ns = span->since_ns;
	thread = process_thread(process, tid);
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
