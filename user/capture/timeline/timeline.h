/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the timeline records, to tell what any process and thread were at a recent time. */
#pragma once

#include "capture/timeline/process.h"

/* The writer keeps one to make checkpoints from, the reader one to look samples up in. */
struct timeline;

/* Why the mappings of some time are not known. */
enum doubt_cause {
	DOUBT_LOST, /* their ring was full */
	DOUBT_DAMAGED,
	DOUBT_UNWRITTEN, /* the capture ends before them */
	DOUBT_OVERWRITTEN,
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
	bool doubtful;	/* mapping records are missing: name no user address */
	u8 doubt_cause; /* enum doubt_cause */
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
void timeline_context(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns,
		      struct sample_context *context);
/* Until when the pause, task and frame of that context hold, as far as the timeline knows. */
u64 timeline_context_end(const struct timeline *timeline, u32 pid, u32 tid, u64 time_ns);
