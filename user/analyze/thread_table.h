/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives processes, threads, tasks, wakers and locks ids that hold across captures. */
#pragma once

#include "analyze/filter.h"
#include "analyze/interner.h"
#include "analyze/resolved_sample.h"

#define LOCK_NONE 0

/* The strings in all entries live as long as the table. */
struct process_entry {
	const char *host_name;
	u64 start_ns;
	u32 pid;
	u32 exec_count;
	const char *name; /* the members above identify the process, and are its key */
	bool kept;	  /* passes the process filter */
};

struct thread_entry {
	u32 process;
	u32 pid;
	u32 tid;
	const char *name; /* at its latest sample */
	u64 name_ns;
	const char *filtered_name; /* the name that the filter judged to set @kept */
	bool kept;
	bool is_idle; /* known after a pass that resolved waits */
};

struct task_entry {
	const char *task; /* @task and @frame may each be NULL */
	const char *frame;
	bool kept;
};

/* The ids of the wakers that are not threads. The ids of threads follow. */
enum waker_id {
	WAKER_UNKNOWN,
	WAKER_INTERRUPT, /* not known to be a timer's, the disk's or the network's */
	WAKER_TIMER,
	WAKER_DISK,
	WAKER_NETWORK,
	WAKER_FIRST_THREAD,
};

/* Who or what ended a wait. */
struct waker {
	const char *name;	/* "postgres" or "[timer]"; NULL for WAKER_UNKNOWN */
	const char *phrase;	/* "postgres" or "a timer" */
	const char *frame_name; /* "[woken by a timer]" */
	u32 pid;
	u32 tid;
};

struct lock_entry {
	u64 addr; /* of a futex */
	u64 process;
};

struct thread_table {
	const struct filter *filter;
	const char *host_name;
	struct interner names;

	GArray *processes; /* these five arrays hold the entries by id */
	GArray *threads;
	GArray *tasks;
	GArray *wakers;
	GArray *locks;
	struct interner process_ids;
	struct table serials; /* by serial in the present capture: 1 + the process's id */
	struct table thread_ids;
	struct table task_ids;
	struct interner waker_ids;
	struct interner lock_ids;
};

void thread_table_init(struct thread_table *threads, const struct filter *filter);
void thread_table_deinit(struct thread_table *threads);
/* Call before the first sample of each capture. */
void thread_table_begin(struct thread_table *threads, const char *host_name);

/* Each returns an id, and adds the entry if it is new. */
u32 thread_table_process(struct thread_table *threads, const struct resolved_sample *resolved);
u32 thread_table_thread(struct thread_table *threads, const struct resolved_sample *resolved);
u32 thread_table_task(struct thread_table *threads, const struct resolved_sample *resolved);
u32 thread_table_lock(struct thread_table *threads, const struct resolved_sample *resolved);
u32 thread_table_waker(struct thread_table *threads, const char *name, u32 pid, u32 tid);
/* Applies the filters by process, thread and task. */
bool thread_table_keeps(struct thread_table *threads, const struct resolved_sample *resolved);

/* Never NULL or empty. */
const char *context_thread_name(const struct sample_context *context);

/* What these functions return is valid until the next sample is read. */
static inline const struct process_entry *process_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->processes, struct process_entry, id);
}

static inline struct thread_entry *thread_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->threads, struct thread_entry, id);
}

static inline const struct task_entry *task_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->tasks, struct task_entry, id);
}

static inline const struct waker *waker_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->wakers, struct waker, id);
}

static inline const struct lock_entry *lock_get(const struct thread_table *threads, u32 id)
{
	return &g_array_index(threads->locks, struct lock_entry, id);
}
