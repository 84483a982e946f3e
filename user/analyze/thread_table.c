// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/thread_table.h"

/* Stands in for a serial, with the PID, for a process that the timeline does not know. */
#define UNKNOWN_SERIAL ((u64)1 << 63)
#define NOT_SAMPLED_SERIAL (UNKNOWN_SERIAL | (u64)1 << 32)

/* The process of the row [not sampled]. Its start time tells it from others that have PID 0. */
static const struct process nobody = { .start_ns = 1, .name = NOT_SAMPLED_NAME };

static const struct waker fixed_wakers[WAKER_FIRST_THREAD] = {
	[WAKER_INTERRUPT] = { "[interrupt]", "an interrupt", "[woken by an interrupt]" },
	[WAKER_TIMER] = { "[timer]", "a timer", "[woken by a timer]" },
	[WAKER_DISK] = { "[disk]", "the disk", "[woken by the disk]" },
	[WAKER_NETWORK] = { "[network]", "the network", "[woken by the network]" },
};

void thread_table_init(struct thread_table *threads, const struct filter *filter)
{
	*threads = (struct thread_table){
		.filter = filter,
		.processes = g_array_new(FALSE, FALSE, sizeof(struct process_entry)),
		.threads = g_array_new(FALSE, FALSE, sizeof(struct thread_entry)),
		.tasks = g_array_new(FALSE, FALSE, sizeof(struct task_entry)),
		.wakers = g_array_new(FALSE, FALSE, sizeof(struct waker)),
		.locks = g_array_new(FALSE, TRUE, sizeof(struct lock_entry)),
	};
	g_array_append_vals(threads->wakers, fixed_wakers, WAKER_FIRST_THREAD);
	g_array_set_size(threads->locks, LOCK_NONE + 1);
}

void thread_table_deinit(struct thread_table *threads)
{
	interner_deinit(&threads->names);
	interner_deinit(&threads->process_ids);
	interner_deinit(&threads->waker_ids);
	interner_deinit(&threads->lock_ids);
	g_array_unref(threads->processes);
	g_array_unref(threads->threads);
	g_array_unref(threads->tasks);
	g_array_unref(threads->wakers);
	g_array_unref(threads->locks);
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

u32 thread_table_process(struct thread_table *threads, const struct resolved_sample *resolved)
{
	const struct sample *sample = resolved->sample;
	const struct process *known = resolved->context.process;
	u64 serial = known ? known->serial : UNKNOWN_SERIAL | sample->pid;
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
	if (!thread->filtered_name || strcmp(thread->filtered_name, name) != 0) {
		thread->filtered_name = name_keep(threads, name);
		thread->kept = id_or_name_is_kept(&threads->filter->threads, thread->tid, name);
	}
	if (time_ns >= thread->name_ns) {
		thread->name = thread->filtered_name;
		thread->name_ns = time_ns;
	}
}

u32 thread_table_thread(struct thread_table *threads, const struct resolved_sample *resolved)
{
	const struct sample *sample = resolved->sample;
	u32 process = thread_table_process(threads, resolved);
	u32 id = array_intern(
		threads->threads, &threads->thread_ids, (u64)process << 32 | sample->tid,
		&(struct thread_entry){ process, process_get(threads, process)->pid, sample->tid });

	thread_name_update(threads, thread_get(threads, id),
			   context_thread_name(&resolved->context), sample->time_ns);
	return id;
}

static inline u64 name_number(struct thread_table *threads, const char *name)
{
	return name ? (u64)interner_add_text(&threads->names, name) + 1 : 0;
}

u32 thread_table_task(struct thread_table *threads, const struct resolved_sample *resolved)
{
	const struct sample_context *context = &resolved->context;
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

u32 thread_table_lock(struct thread_table *threads, const struct resolved_sample *resolved)
{
	struct lock_entry lock = { resolved->wait.lock_addr };
	u32 id;

	if (!lock.addr)
		return LOCK_NONE;
	lock.process = thread_get(threads, resolved->wait.thread)->process;
	id = LOCK_NONE + 1 + interner_add(&threads->lock_ids, &lock, sizeof(lock));
	if (id == threads->locks->len)
		g_array_append_val(threads->locks, lock);
	return id;
}

u32 thread_table_waker(struct thread_table *threads, const char *name, u32 pid, u32 tid)
{
	const char *kept = name_keep(threads, name);
	u64 key[] = { (uintptr_t)kept, (u64)pid << 32 | tid };
	u32 id = WAKER_FIRST_THREAD + interner_add(&threads->waker_ids, key, sizeof(key));

	if (id == threads->wakers->len) {
		g_autofree char *frame_name = g_strdup_printf("[woken by %s]", name);
		struct waker waker = { kept, kept, name_keep(threads, frame_name), pid, tid };

		g_array_append_val(threads->wakers, waker);
	}
	return id;
}

bool thread_table_keeps(struct thread_table *threads, const struct resolved_sample *resolved)
{
	const struct filter *filter = threads->filter;

	if (name_filter_is_set(&filter->processes) &&
	    !process_get(threads, thread_table_process(threads, resolved))->kept)
		return false;
	if (name_filter_is_set(&filter->threads) &&
	    !thread_get(threads, thread_table_thread(threads, resolved))->kept)
		return false;
	return !name_filter_is_set(&filter->tasks) ||
	       task_get(threads, thread_table_task(threads, resolved))->kept;
}
