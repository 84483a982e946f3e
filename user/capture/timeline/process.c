// SPDX-License-Identifier: GPL-2.0-only
#include "capture/timeline/process.h"

static void thread_free(void *data)
{
	struct thread *thread = data;

	history_deinit(&thread->name);
	spans_deinit(&thread->tasks);
	g_free(thread);
}

struct process *process_new(u32 pid, u64 since_ns, const char *name)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){
		.pid = pid,
		.start_ns = since_ns,
		.name = g_strdup(name ?: ""),
		.since_ns = since_ns,
		.until_ns = UINT64_MAX,
		.doubt_ns = UINT64_MAX,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
	};
	address_space_init(&process->space);
	return process;
}

void process_free(struct process *process)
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

struct thread *process_thread_enter(struct process *process, u32 tid)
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

void process_thread_exit(struct process *process, u32 tid, u64 time_ns)
{
	struct thread *thread = process_thread_enter(process, tid);

	thread->until_ns = time_ns;
	/* A later thread with this ID starts outside any task. */
	while (thread->tasks.open && thread->tasks.open->len)
		spans_end(&thread->tasks, time_ns, "");
	if (!--process->running_threads)
		process->until_ns = time_ns;
}

static gboolean thread_forget(void *key, void *value, void *before_ns)
{
	struct thread *thread = value;

	history_forget(&thread->name, *(u64 *)before_ns);
	history_forget(&thread->tasks.innermost, *(u64 *)before_ns);
	return has_expired(thread->until_ns, *(u64 *)before_ns);
}

void process_forget(struct process *process, u64 before_ns)
{
	g_hash_table_foreach_remove(process->threads, thread_forget, &before_ns);
	address_space_forget(&process->space, before_ns);
	history_forget(&process->paused, before_ns);
	history_forget(&process->frames.innermost, before_ns);
}

struct restatement {
	struct record_task task;
	record_emitter *emit;
	void *context;
};

static void task_restate(const struct restatement *to, enum record_type type, u32 tid,
			 const char *name)
{
	struct record record = { .type = type, .task = to->task };

	record.task.tid = tid;
	record.task.name = name;
	to->emit(to->context, &record);
}

static void spans_restate(const struct restatement *to, const struct spans *spans, u32 tid)
{
	if (spans->open)
		pointers_for_each(char, name, spans->open)
			task_restate(to, RECORD_SPAN_BEGIN, tid, name);
}

static void thread_restate(void *key, void *value, void *to)
{
	const struct thread *thread = value;

	task_restate(to, RECORD_NAME, thread->tid, history_last(&thread->name)->text);
	spans_restate(to, &thread->tasks, thread->tid);
}

static void exit_restate(void *key, void *value, void *to)
{
	const struct thread *thread = value;

	if (thread->until_ns != UINT64_MAX)
		task_restate(to, RECORD_EXIT, thread->tid, NULL);
}

void process_restate(const struct process *process, u64 time_ns, record_emitter *emit,
		     void *context)
{
	struct restatement to = {
		.task = { .time_ns = time_ns,
			  .pid = process->pid,
			  .start_ns = process->start_ns,
			  .exec_count = process->exec_count },
		.emit = emit,
		.context = context,
	};

	task_restate(&to, RECORD_PROCESS, process->pid, process->name);
	mappings_for_each(mapping, process->space.current) {
		struct record record = {
			.type = RECORD_MAPPING,
			.mapping = { time_ns, process->pid, mapping->addr,
				     mapping->end_addr - mapping->addr, mapping->file_offset,
				     mapping->file->path, mapping->file->id },
		};

		emit(context, &record);
	}
	spans_restate(&to, &process->frames, 0);
	g_hash_table_foreach(process->threads, thread_restate, &to);
	g_hash_table_foreach(process->threads, exit_restate, &to);
}
