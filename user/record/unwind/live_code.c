// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/shortage.h"
#include "capture/timeline/record_sorter.h"
#include "linux/priority.h"
#include "record/unwind/live_code.h"

/* A piece of a wait is written up to this long after its time. */
#define HISTORY_NS (2 * NS_PER_S)

struct live_code {
	struct rule_service *rules;
	struct process_set *processes;
	struct live_feed feed;
	struct loop *loop;
	int hurry_fd;
	_Atomic bool is_hurried;

	pthread_mutex_t lock; /* for the rest */
	struct record_sorter sorter;
	struct timeline *timeline;
	u64 known_ns;
};

struct live_code *live_code_new(const struct record_image *vdso, struct process_set *processes,
				const struct notices *notices)
{
	struct live_code *code = g_new0(struct live_code, 1);

	code->rules = rule_service_new(vdso, notices);
	code->processes = processes;
	record_sorter_init(&code->sorter);
	code->timeline = timeline_new();
	priority_lock_init(&code->lock);
	return code;
}

void live_code_free(struct live_code *code)
{
	if (code->loop) {
		loop_unwatch(code->loop, code->hurry_fd);
		close(code->hurry_fd);
	}
	pthread_mutex_destroy(&code->lock);
	timeline_free(code->timeline);
	record_sorter_deinit(&code->sorter);
	rule_service_free(code->rules);
	g_free(code);
}

static void hurry_heed(void *context)
{
	struct live_code *code = context;
	eventfd_t count;

	eventfd_read(code->hurry_fd, &count);
	code->is_hurried = false;
	code->feed.drain(code->feed.context);
}

bool live_code_start(struct live_code *code, struct live_feed feed, struct loop *loop)
{
	code->hurry_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (code->hurry_fd < 0)
		return false;
	code->feed = feed;
	code->loop = loop;
	loop_watch(loop, code->hurry_fd, hurry_heed, code);
	return rule_service_start(code->rules);
}

void live_code_hurry(struct live_code *code)
{
	if (!atomic_exchange(&code->is_hurried, true))
		eventfd_write(code->hurry_fd, 1);
}

void live_code_add_record(struct live_code *code, const struct record *record)
{
	pthread_mutex_lock(&code->lock);
	record_sorter_add(&code->sorter, record);
	pthread_mutex_unlock(&code->lock);
}

static void record_apply(void *timeline, const struct record *record)
{
	timeline_apply(timeline, record);
}

/* A record causes those that follow from it only once it is in its ring, so no slack is needed. */
struct live_horizon live_code_update(struct live_code *code)
{
	struct live_horizon horizon = code->feed.horizon(code->feed.context);

	process_set_advance(code->processes, horizon.known_ns);
	pthread_mutex_lock(&code->lock);
	horizon.known_ns = code->known_ns = MAX(code->known_ns, horizon.known_ns);
	record_sorter_release(&code->sorter, code->known_ns, record_apply, code->timeline);
	pthread_mutex_unlock(&code->lock);
	return horizon;
}

void live_code_forget(struct live_code *code, u64 flushed_ns)
{
	pthread_mutex_lock(&code->lock);
	timeline_forget(code->timeline, flushed_ns - MIN(flushed_ns, HISTORY_NS));
	pthread_mutex_unlock(&code->lock);
}

bool live_code_stops_at_absent_pages(const struct live_code *code)
{
	return code->feed.stops_at_absent_pages;
}

struct rule_service *live_code_rules(const struct live_code *code)
{
	return code->rules;
}

struct process_set *live_code_processes(const struct live_code *code)
{
	return code->processes;
}

struct live_span live_code_span(struct live_code *code, u32 pid, u64 time_ns)
{
	struct live_span span = { 0, time_ns, time_ns };
	const struct process *process;

	pthread_mutex_lock(&code->lock);
	process = timeline_process(code->timeline, pid, time_ns);
	if (process)
		span.stamp = address_space_stamp(&process->space, time_ns);
	if (span.stamp && time_ns < process->until_ns) {
		span.since_ns = MAX(process->since_ns, process->space.changed_ns);
		span.until_ns = MIN(process->until_ns - 1, code->known_ns);
	}
	pthread_mutex_unlock(&code->lock);
	return span;
}

bool live_code_find(struct live_code *code, u32 pid, u64 time_ns, u64 addr,
		    struct live_mapping *mapping)
{
	const struct process *process;
	const struct mapping *found;

	pthread_mutex_lock(&code->lock);
	process = timeline_process(code->timeline, pid, time_ns);
	found = process ? address_space_find(&process->space, addr, time_ns) : NULL;
	if (found) {
		mapping->record = (struct record_mapping){ .pid = pid,
							   .addr = found->addr,
							   .size = found->end_addr - found->addr,
							   .file_offset = found->file_offset,
							   .path = mapping->path,
							   .id = found->file->id };
		mapping->is_anonymous = mapped_file_is_anonymous(found->file);
		g_strlcpy(mapping->path, found->file->path, sizeof(mapping->path));
	}
	pthread_mutex_unlock(&code->lock);
	return found;
}

void live_code_list(struct live_code *code, u32 pid, u64 time_ns, struct ranges *ranges)
{
	const struct process *process;

	ranges->count = 0;
	pthread_mutex_lock(&code->lock);
	process = timeline_process(code->timeline, pid, time_ns);
	if (process)
		mapping_tree_list(address_space_at(&process->space, time_ns), ranges);
	pthread_mutex_unlock(&code->lock);
}
