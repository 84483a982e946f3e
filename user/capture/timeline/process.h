/* SPDX-License-Identifier: GPL-2.0-only */
/* One program run by one PID, with its threads and mappings over time; an exec makes another. */
#pragma once

#include "capture/timeline/address_space.h"

/* A task is still sampled for a while after its exit record, as the kernel tears it down. */
#define EXIT_GRACE_NS (2 * NS_PER_S)

struct thread {
	u32 tid;
	u64 until_ns; /* UINT64_MAX while it runs */
	struct history name;
	struct spans tasks;
};

struct process {
	u32 pid; /* with the next two, its identity */
	u32 exec_count;
	u64 start_ns;
	u64 serial; /* of this structure and its space, from 1 and never reused: a key for caches */
	char *name; /* at its exec, or when it was first met */
	struct address_space space;

	u64 since_ns;
	u64 until_ns; /* UINT64_MAX while it runs */
	u64 doubt_ns; /* from when records about it may be missing */
	GHashTable *threads;
	u32 running_threads;
	struct history paused;
	struct spans frames;
	struct process *earlier; /* with the same PID */
};

struct process *process_new(u32 pid, u64 since_ns, const char *name);
/* Frees the earlier ones too. */
void process_free(struct process *process);

/* NULL if @process has had no such thread lately. */
struct thread *process_thread(const struct process *process, u32 tid);
/* The running thread @tid, which is added if need be. */
struct thread *process_thread_enter(struct process *process, u32 tid);
/* The process ends with its last thread. */
void process_thread_exit(struct process *process, u32 tid, u64 time_ns);

/* As timeline_forget() and timeline_restate(), for one process. */
void process_forget(struct process *process, u64 before_ns);
void process_restate(const struct process *process, u64 time_ns, record_emitter *emit,
		     void *context);

static inline bool has_expired(u64 until_ns, u64 before_ns)
{
	return until_ns < before_ns && before_ns - until_ns > EXIT_GRACE_NS;
}
