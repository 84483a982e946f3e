/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the timeline records, to tell what any process and thread were at a recent time. */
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

/* One program run by one PID. An exec makes a new one. */
struct process {
	u32 pid; /* with the next two fields, its identity */
	u32 exec_count;
	u64 start_ns;
	u64 serial; /* of this structure and its space, from 1 and never reused: a key for caches */
	char *name; /* at its exec, or when it was first met */
	struct address_space space;

	u64 since_ns;
	u64 until_ns; /* UINT64_MAX while it runs */
	u64 gap_ns;   /* from when records about it may be missing, or UINT64_MAX */
	GHashTable *threads;
	u32 running_threads;
	struct history paused;
	struct spans frames;
	struct process *earlier; /* with the same PID */
};

/* The writer keeps one to make checkpoints from, the reader one to look samples up in. */
struct timeline;

/* Why the mappings of some time are not known. */
enum gap_cause {
	GAP_LOST, /* their ring was full */
	GAP_DAMAGED,
	GAP_UNWRITTEN, /* the capture ends before them */
	GAP_OVERWRITTEN,
};

/* The circumstances of a sample. Pointers are valid until the timeline changes. */
struct sample_context {
	const struct process *process; /* NULL if unknown */
	const char *thread_name;       /* NULL if unknown. Any bytes: not always UTF-8 */
	const char *task;	       /* the thread's innermost named task, or NULL */
	const char *frame;	       /* the process's innermost named frame, or NULL */
	u64 task_since_ns;	       /* when @task or @frame last changed */
	u64 run;		       /* of --repeat, from 1; otherwise 0 */
	bool paused;
	bool in_gap;  /* mapping records are missing: name no user address */
	u8 gap_cause; /* enum gap_cause */
};

/* The task that was looked up last. Zero it to start, and whenever the timeline changes. */
struct known_task {
	const struct process *process;
	const struct thread *thread;
	bool is_latest; /* no later process has had that PID */
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

void timeline_apply(struct timeline *timeline, const struct record *record);
/* Frees what no sample from @before_ns on can need. Returns how many tasks it still has. */
u64 timeline_forget(struct timeline *timeline, u64 before_ns);
/* Emits the records that rebuild the present state in an empty timeline. */
void timeline_restate(const struct timeline *timeline, u64 time_ns, record_emitter *emit,
		      void *context);

/* The process that had @pid at @time_ns (UINT64_MAX: last), or NULL. */
const struct process *timeline_process(const struct timeline *timeline, u32 pid, u64 time_ns);
/* NULL if @process has had no such thread lately. */
struct thread *process_thread(const struct process *process, u32 tid);
void timeline_context(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns,
		      struct sample_context *context);
/* The same, but quicker for the task of the call before. */
void timeline_context_after(const struct timeline *timeline, struct known_task *task, u32 pid,
			    u32 tid, u64 time_ns, struct sample_context *context);
/* Until when the thread's pause, task and frame stay as at @time_ns, as far as is known. */
u64 timeline_context_end(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns);
