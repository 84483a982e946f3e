// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/thread_table.h"

/* Takes the place of a serial, with the PID, for a process that the timeline does not know. */
#define UNKNOWN_SERIAL ((u64)1 << 63)
#define NOT_SAMPLED_SERIAL (UNKNOWN_SERIAL | (u64)1 << 32)

/* Its start tells it from the tasks of other namespaces, which have PID 0 too. */
static const struct process nobody = { .start_ns = 1, .name = NOT_SAMPLED_NAME };

void thread_table_init(struct thread_table *threads, const struct filter *filter)
{
	*threads = (struct thread_table){
		.filter = filter,
		.processes = g_array_new(FALSE, FALSE, sizeof(struct process_entry)),
		.threads = g_array_new(FALSE, FALSE, sizeof(struct thread_entry)),
		.tasks = g_array_new(FALSE, FALSE, sizeof(struct task_entry)),
	};
	interner_init(&threads->names);
	interner_init(&threads->process_ids);
}

void thread_table_deinit(struct thread_table *threads)
{
	interner_deinit(&threads->names);
	interner_deinit(&threads->process_ids);
	g_array_unref(threads->processes);
	g_array_unref(threads->threads);
	g_array_unref(threads->tasks);
	table_deinit(&threads->serials);
	table_deinit(&threads->thread_ids);
	table_deinit(&threads->task_ids);
}

static const char *name_keep(struct thread_table *threads, const char *name)
{
	return name ? interner_text(&threads->names, interner_add_text(&threads->names, name)) :
		      NULL;
}

static const char *name_shown(const char *name)
{
	if (!name)
		return "[unknown]";
	return *name ? name : "[unnamed]";
}

const char *context_thread_name(const struct sample_context *context)
{
	return name_shown(context->thread_name);
}

void thread_table_begin(struct thread_table *threads, const char *host_name)
{
	threads->host_name = name_keep(threads, host_name);
	table_clear(&threads->serials);
}

static bool id_or_name_is_kept(const struct name_filter *filter, u32 id, const char *name)
{
	char number[16];

	g_snprintf(number, sizeof(number), "%u", id);
	return name_filter_keeps(filter, (const char *[]){ number, name, NULL });
}

static u32 process_intern(struct thread_table *threads, u32 pid, const struct process *known)
{
	struct process_entry process = {
		.host_name = threads->host_name,
		.start_ns = known ? known->start_ns : 0,
		.pid = pid,
		.exec_count = known ? known->exec_count : 0,
		.name = name_keep(threads, name_shown(known ? known->name : NULL)),
	};
	u32 id =
		interner_add(&threads->process_ids, &process, offsetof(struct process_entry, name));

	if (id == threads->processes->len) {
		process.kept = id_or_name_is_kept(&threads->filter->processes, pid, process.name);
		g_array_append_val(threads->processes, process);
	}
	return id;
}

u32 thread_table_process(struct thread_table *threads, const struct sample *sample,
			 const struct sample_context *context)
{
	u64 serial = context->process ? context->process->serial : UNKNOWN_SERIAL | sample->pid;
	const struct process *known = context->process;
	u64 found;

	if (G_UNLIKELY(sample->mode == MODE_NOT_SAMPLED)) {
		serial = NOT_SAMPLED_SERIAL;
		known = &nobody;
	}
	found = table_get(&threads->serials, serial);
	if (!found) {
		found = (u64)process_intern(threads, sample->pid, known) + 1;
		table_put(&threads->serials, serial, found);
	}
	return (u32)(found - 1);
}

static void thread_name_update(struct thread_table *threads, struct thread_entry *thread,
			       const char *name, u64 time_ns)
{
	if (!thread->judged_name || strcmp(thread->judged_name, name) != 0) {
		thread->judged_name = name_keep(threads, name);
		thread->kept = id_or_name_is_kept(&threads->filter->threads, thread->tid, name);
	}
	if (time_ns >= thread->name_ns) {
		thread->name = thread->judged_name;
		thread->name_ns = time_ns;
	}
}

u32 thread_table_thread(struct thread_table *threads, const struct sample *sample,
			const struct sample_context *context)
{
	u32 process = thread_table_process(threads, sample, context);
	u64 key = (u64)process << 32 | sample->tid;
	u64 found = table_get(&threads->thread_ids, key);

	if (!found) {
		struct thread_entry thread = { .process = process, .tid = sample->tid };

		found = g_array_append_val(threads->threads, thread)->len;
		table_put(&threads->thread_ids, key, found);
	}
	thread_name_update(threads,
			   &g_array_index(threads->threads, struct thread_entry, found - 1),
			   context_thread_name(context), sample->time_ns);
	return (u32)(found - 1);
}

static u64 name_number(struct thread_table *threads, const char *name)
{
	return name ? (u64)interner_add_text(&threads->names, name) + 1 : 0;
}

u32 thread_table_task(struct thread_table *threads, const struct sample_context *context)
{
	u64 key = name_number(threads, context->task) << 32 | name_number(threads, context->frame);
	u64 found = table_get(&threads->task_ids, key);

	if (!found) {
		const char *names[] = { context->task ?: context->frame, context->frame, NULL };
		struct task_entry task = {
			.task = name_keep(threads, context->task),
			.frame = name_keep(threads, context->frame),
			.kept = name_filter_keeps(&threads->filter->tasks, names),
		};

		found = g_array_append_val(threads->tasks, task)->len;
		table_put(&threads->task_ids, key, found);
	}
	return (u32)(found - 1);
}

bool thread_table_keeps(struct thread_table *threads, const struct sample *sample,
			const struct sample_context *context)
{
	const struct filter *filter = threads->filter;

	if (name_filter_is_set(&filter->processes) &&
	    !thread_table_process_get(threads, thread_table_process(threads, sample, context))
		     ->kept)
		return false;
	if (name_filter_is_set(&filter->threads) &&
	    !thread_table_thread_get(threads, thread_table_thread(threads, sample, context))->kept)
		return false;
	return !name_filter_is_set(&filter->tasks) ||
	       thread_table_task_get(threads, thread_table_task(threads, context))->kept;
}
