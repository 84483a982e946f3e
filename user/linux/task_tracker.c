// SPDX-License-Identifier: GPL-2.0-only
#include <link.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/types/elf_headers.h"
#include "linux/loaded/fileless_code.h"
#include "linux/loaded/members.h"
#include "linux/task_tracker.h"

/* A process that is being read from /proc, and the time that its records get. */
struct proc_reading {
	struct task_tracker *tracker;
	u64 time_ns;
	u32 pid;
};

void task_tracker_init(struct task_tracker *tracker)
{
	tracker->identities = identities_new();
	tracker->members = members_new();
	tracker->fileless = fileless_code_new(tracker->identities);
	tracker->vdso = vdso_find();
	tracker->may_use_proc = proc_is_ours();
}

void task_tracker_deinit(struct task_tracker *tracker)
{
	fileless_code_free(tracker->fileless);
	members_free(tracker->members);
	identities_free(tracker->identities);
}

static void file_expect(struct task_tracker *tracker, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	struct stat status;
	auto_close int fd = real ? file_open_regular(real, &status) : -1;

	if (fd >= 0)
		identity_note(tracker->identities, real, fd, &status, status.st_dev, status.st_ino);
}

static int own_library_expect(struct dl_phdr_info *library, size_t size, void *tracker)
{
	if (strstr(library->dlpi_name, "/libc.so") || strstr(library->dlpi_name, "/ld-"))
		file_expect(tracker, library->dlpi_name);
	return 0;
}

void task_tracker_expect(struct task_tracker *tracker, const char *program)
{
	file_expect(tracker, program);
	dl_iterate_phdr(own_library_expect, tracker);
}

static void record_add(struct task_tracker *tracker, const struct record *record)
{
	record_sorter_add(tracker->sorter, record);
	tracker->record_added(tracker->context, record);
}

/* @fd is for the plugins: the very binary, or -1. */
static void mapping_put(struct task_tracker *tracker, const struct record_mapping *mapping, int fd)
{
	if (mapping->id.kind && *mapping->path == '/')
		tracker->file_mapped(tracker->context, mapping, fd);
	record_add(tracker, &(struct record){ .type = RECORD_MAPPING, .mapping = *mapping });
}

static void pieces_put(void *tracker, const GArray *pieces)
{
	array_for_each(const struct code_piece, piece, pieces)
		mapping_put(tracker, &piece->mapping, piece->fd);
}

/* Such a file may hold just one segment of a binary, and still begin with its header. */
static bool is_in_memory(int fd, const char *path)
{
	struct statfs system;

	return mapped_path_is_memory(path) ||
	       (!fstatfs(fd, &system) && system.f_type == HUGETLBFS_MAGIC);
}

static bool is_whole_binary(int fd)
{
	g_auto(ElfHeaders) headers = {};
	struct stat status;

	return elf_segments_init(&headers, (struct elf_input){ fd }) && !fstat(fd, &status) &&
	       elf_loaded_size(&headers) <= (u64)status.st_size;
}

/* The pieces of @mapping that hold the code of another file than its own; or NULL. */
static GArray *pieces_find(struct task_tracker *tracker, const struct record_mapping *mapping,
			   int fd)
{
	if (!tracker->may_use_proc || g_str_has_prefix(mapping->path, "[v") ||
	    g_str_has_prefix(mapping->path, "[uprobes") ||
	    (fd < 0 ? mapping->id.kind : !is_in_memory(fd, mapping->path)))
		return NULL;
	return fileless_code_examine(tracker->fileless, mapping, fd >= 0 && is_whole_binary(fd));
}

static void mapping_add(struct task_tracker *tracker, struct record_mapping mapping,
			const struct file_claim *claim)
{
	g_autofree char *path = mapped_path_clean(mapping.path), *member_path = NULL;
	g_autoptr(GArray) pieces = NULL;
	auto_close int fd = -1;
	bool is_own_code = true;

	mapping.path = path;
	if (*path == '/')
		fd = identity_find(tracker->identities,
				   tracker->may_use_proc ? &tracker->roots : NULL, &mapping, claim,
				   &is_own_code);
	else if (!strcmp(path, "[vdso]") && mapping.addr > UINT32_MAX)
		mapping.id = tracker->vdso.id;
	if (!is_own_code)
		member_path = member_find(tracker->members, fd, &mapping);
	if (member_path)
		fd_close(&fd);
	pieces = pieces_find(tracker, &mapping, fd);
	if (pieces)
		mapping.id = (struct file_id){};
	mapping_put(tracker, &mapping, fd);
	if (pieces)
		pieces_put(tracker, pieces);
}

void task_tracker_retry(struct task_tracker *tracker)
{
	fileless_code_retry(tracker->fileless, pieces_put, tracker);
}

void task_tracker_add(struct task_tracker *tracker, const struct record *record,
		      const struct file_claim *claim)
{
	if (record->type == RECORD_EXEC ||
	    (record->type == RECORD_EXIT && record->task.tid == record->task.pid))
		fileless_code_forget(tracker->fileless, record->task.pid);
	if (record->type == RECORD_MAPPING)
		mapping_add(tracker, record->mapping, claim);
	else
		record_add(tracker, record);
}

static void proc_mapping_add(void *context, const struct proc_mapping *found)
{
	const struct proc_reading *reading = context;
	struct record_mapping mapping = {
		.time_ns = reading->time_ns,
		.pid = reading->pid,
		.addr = found->addr,
		.size = found->end_addr - found->addr,
		.file_offset = found->file_offset,
		.path = found->path,
	};

	mapping_add(reading->tracker, mapping,
		    &(struct file_claim){ .device = found->device, .inode = found->inode });
}

static void proc_task_add(const struct proc_reading *reading, enum record_type type, u32 tid,
			  const struct proc_task *task)
{
	struct record record = {
		.type = type,
		.task = { .time_ns = reading->time_ns,
			  .pid = reading->pid,
			  .tid = tid,
			  .name = task->name },
	};

	if (type == RECORD_PROCESS)
		record.task.start_ns = task->start_ns;
	task_tracker_add(reading->tracker, &record, NULL);
}

void task_tracker_read_mappings(struct task_tracker *tracker, u32 pid, u32 tid, u64 time_ns)
{
	proc_read_mappings(pid, tid, proc_mapping_add,
			   &(struct proc_reading){ tracker, time_ns, pid });
}

void task_tracker_read_process(struct task_tracker *tracker, u32 pid)
{
	/* Dated before the reading, so that what changes meanwhile is applied on top. */
	struct proc_reading reading = { tracker, monotonic_ns(), pid };
	g_autoptr(GArray) tids = NULL;
	struct proc_task leader, thread;
	u32 live_tid = 0;

	if (!tracker->may_use_proc || !proc_read_task(pid, pid, &leader))
		return;
	/* Most processes are the kernel's, which have one thread and no mappings. */
	if (leader.is_kernel && !leader.is_exiting) {
		proc_task_add(&reading, RECORD_PROCESS, pid, &leader);
		proc_task_add(&reading, RECORD_NAME, pid, &leader);
		return;
	}
	tids = proc_list_threads(pid);
	array_for_each(const u32, tid, tids) {
		thread = leader;
		if ((*tid != pid && !proc_read_task(pid, *tid, &thread)) || thread.is_exiting)
			continue;
		if (!live_tid) {
			proc_task_add(&reading, RECORD_PROCESS, pid, &leader);
			live_tid = *tid;
		}
		proc_task_add(&reading, RECORD_NAME, *tid, &thread);
	}
	/* A leader that has exited shows no mappings. */
	if (live_tid)
		task_tracker_read_mappings(tracker, pid, live_tid, reading.time_ns);
}
