/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/filter.h"
#include "analyze/interner.h"
#include "capture/timeline/timeline.h"

/* Strings in the next three live as long as the cast. */
struct process_entry {
	const char *host_name;
	u64 start_ns;
	u32 pid;
	u32 exec_count;
	const char *name;
	bool kept; /* by the filter */
};

struct thread_entry {
	u32 process;
	u32 tid;
	const char *name; /* at its latest sample */
	u64 name_ns;
	const char *judged_name; /* the one that @kept was found for */
	bool kept;
};

struct task_entry {
	const char *task; /* either may be NULL */
	const char *frame;
	bool kept;
};

/* Gives the processes, threads and tasks of samples ids that hold across captures. */
struct thread_table {
	const struct filter *filter;
	const char *host_name;
	struct interner names;

	GArray *processes; /* struct process_entry, by id; likewise the next two */
	GArray *threads;
	GArray *tasks;
	struct interner process_ids;
	struct table serials; /* of the present capture's processes */
	struct table thread_ids;
	struct table task_ids;
};

void thread_table_init(struct thread_table *threads, const struct filter *filter);
void thread_table_deinit(struct thread_table *threads);
/* The samples that follow come from another capture. */
void thread_table_begin(struct thread_table *threads, const char *host_name);

u32 thread_table_process(struct thread_table *threads, const struct sample *sample,
			 const struct sample_context *context);
u32 thread_table_thread(struct thread_table *threads, const struct sample *sample,
			const struct sample_context *context);
u32 thread_table_task(struct thread_table *threads, const struct sample_context *context);
/* Applies the filters by process, thread and task. */
bool thread_table_keeps(struct thread_table *threads, const struct sample *sample,
			const struct sample_context *context);

/* Never NULL or empty. */
const char *context_thread_name(const struct sample_context *context);

static inline const struct process_entry *
thread_table_process_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->processes, struct process_entry, id);
}

static inline const struct thread_entry *thread_table_thread_get(const struct thread_table *threads,
								 u32 id)
{
	return &g_array_index(threads->threads, struct thread_entry, id);
}

static inline const struct task_entry *thread_table_task_get(const struct thread_table *threads,
							     u32 id)
{
	return &g_array_index(threads->tasks, struct task_entry, id);
}
