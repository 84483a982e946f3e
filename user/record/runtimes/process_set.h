/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the processes that have a runtime or generated code, through their forks and execs. */
#pragma once

#include "record/runtimes/live_process.h"
#include "record/source/page_tally.h"

struct process_set;

/* These are for the recording's thread. */
struct process_set *process_set_new(enum call_graph call_graph);
/* After the workers have ended. */
void process_set_free(struct process_set *set);
struct process_services *process_set_services(struct process_set *set);

/* Both take what the side-band says as soon as it is read. @fd is the mapped file, or -1. */
void process_set_add_file(struct process_set *set, const struct record_mapping *mapping, int fd);
void process_set_add_record(struct process_set *set, const struct record *record);

/* Gives the runtimes their turns. Returns when the next is due, or UINT64_MAX. */
u64 process_set_tend(struct process_set *set, u64 now_ns);
/* Whether rings must be drained often, so that a process is still there when its samples come. */
bool process_set_needs_haste(const struct process_set *set, u64 now_ns);
/* Learns which processes have ended from @timeline, which is whole up to @settled_ns. */
void process_set_settle(struct process_set *set, const struct timeline *timeline, u64 settled_ns);

/* The rest is for any thread. */

/* Applies what has been added, up to a time before which nothing more will come. */
void process_set_advance(struct process_set *set, u64 known_ns);
/* The caller releases the result, which may be NULL. */
struct live_process *process_set_find(struct process_set *set, u32 pid, u64 time_ns);
/* Tells the processes which of their pages have had samples. */
void process_set_note_pages(struct process_set *set, const struct page_count *pages, size_t count);

/* Whether a mapping may be generated code: no binary names it, and it is no page of
 * the kernel's. */
static inline bool may_be_generated(const char *path, const struct file_id *id)
{
	return id->kind == FILE_ID_NONE && !g_str_has_prefix(path, "[v") &&
	       !g_str_has_prefix(path, "[uprobes");
}
