/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/timeline/record_sorter.h"
#include "linux/file_identity.h"

/* Turns what the kernel and /proc say about tasks and mappings into timeline records. */
struct tracker {
	struct sorter *sorter;
	void (*file_mapped)(void *context, const struct record_mapping *mapping, int fd);
	void (*process_begun)(void *context, const struct record *record);
	void *context;

	GHashTable *identities;
	struct record_image vdso;
	bool may_use_proc;
};

/* Fills the members after the first four. */
void tracker_init(struct tracker *tracker);
void tracker_deinit(struct tracker *tracker);

/* A PROCESS, FORK, EXEC, NAME or EXIT. */
void tracker_task(struct tracker *tracker, const struct record *record);
/* @mapping has the path as the kernel spells it, and no identity yet. */
void tracker_map(struct tracker *tracker, struct record_mapping mapping,
		 const struct file_claim *claim);
/* States a process, its threads and its mappings as /proc shows them now. */
void tracker_state(struct tracker *tracker, u32 pid);
/* Only the mappings, which its thread @tid shows, as if they were made at @time_ns. */
void tracker_state_mappings(struct tracker *tracker, u32 pid, u32 tid, u64 time_ns);

/* The path that a capture has for what the kernel calls @path. */
char *mapped_path_clean(const char *path);
