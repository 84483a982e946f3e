/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns what the kernel and /proc say about tasks and mappings into timeline records. */
#pragma once

#include "capture/timeline/record_sorter.h"
#include "linux/file_identity.h"
#include "linux/proc.h"

struct task_tracker {
	struct record_sorter *sorter;
	void (*file_mapped)(void *context, const struct record_mapping *mapping, int fd);
	void (*record_added)(void *context, const struct record *record);
	void *context;

	struct identities *identities;
	struct members *members;
	struct fileless_code *fileless;
	struct record_image vdso;
	struct known_roots roots;
	bool may_use_proc;
};

/* Fills the members after the first four. */
void task_tracker_init(struct task_tracker *tracker);
void task_tracker_deinit(struct task_tracker *tracker);

/* Reads ahead the identities of @program, and of the loader and C library that most
 * programs map. */
void task_tracker_expect(struct task_tracker *tracker, const char *program);

/* Adds a record of a task or a GAP; or a MAPPING, with @claim and the kernel's path. */
void task_tracker_add(struct task_tracker *tracker, const struct record *record,
		      const struct file_claim *claim);
/* Adds a process, its threads and its mappings as /proc shows them now. */
void task_tracker_read_process(struct task_tracker *tracker, u32 pid);
/* Adds only the mappings of @pid, as its thread @tid shows them, dated @time_ns. */
void task_tracker_read_mappings(struct task_tracker *tracker, u32 pid, u32 tid, u64 time_ns);
/* Looks again at code that was still being moved or unpacked. Call it a few times a second. */
void task_tracker_retry(struct task_tracker *tracker);
