/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/filter.h"
#include "analyze/interner.h"
#include "capture/timeline/timeline.h"

/* Strings in the next three live as long as the cast. */
struct cast_process {
	const char *host_name;
	u64 start_ns;
	u32 pid;
	u32 exec_count;
	const char *name;
	bool kept; /* by the filter */
};

struct cast_thread {
	u32 process;
	u32 tid;
	const char *name; /* at its latest sample */
	u64 name_ns;
	const char *judged_name; /* the one that @kept was found for */
	bool kept;
};

struct cast_task {
	const char *task; /* either may be NULL */
	const char *frame;
	bool kept;
};

/* Gives the processes, threads and tasks of samples ids that hold across captures. */
struct cast {
	const struct filter *filter;
	const char *host_name;
	struct interner names;

	GArray *processes; /* struct cast_process, by id; likewise the next two */
	GArray *threads;
	GArray *tasks;
	struct interner process_ids;
	struct table serials; /* of the present capture's processes */
	struct table thread_ids;
	struct table task_ids;
};

void cast_init(struct cast *cast, const struct filter *filter);
void cast_deinit(struct cast *cast);
/* The samples that follow come from another capture. */
void cast_begin(struct cast *cast, const char *host_name);

u32 cast_process(struct cast *cast, const struct sample *sample, const struct scene *scene);
u32 cast_thread(struct cast *cast, const struct sample *sample, const struct scene *scene);
u32 cast_task(struct cast *cast, const struct scene *scene);
/* Applies the filters by process, thread and task. */
bool cast_keeps(struct cast *cast, const struct sample *sample, const struct scene *scene);

/* Never NULL or empty. */
const char *scene_thread_name(const struct scene *scene);

static inline const struct cast_process *cast_process_get(const struct cast *cast, u32 id)
{
	return &g_array_index(cast->processes, struct cast_process, id);
}

static inline const struct cast_thread *cast_thread_get(const struct cast *cast, u32 id)
{
	return &g_array_index(cast->threads, struct cast_thread, id);
}

static inline const struct cast_task *cast_task_get(const struct cast *cast, u32 id)
{
	return &g_array_index(cast->tasks, struct cast_task, id);
}
