// SPDX-License-Identifier: GPL-2.0-only
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "linux/proc.h"
#include "linux/task_tracker.h"

#define DELETED_SUFFIX " (deleted)"

/* A process that is being read from /proc, and the time that its records get. */
struct proc_reading {
	struct task_tracker *tracker;
	u64 time_ns;
	u32 pid;
};

void task_tracker_init(struct task_tracker *tracker)
{
	tracker->identities = identities_new();
	tracker->vdso = vdso_find();
	tracker->may_use_proc = proc_is_ours();
}

void task_tracker_deinit(struct task_tracker *tracker)
{
	identities_free(tracker->identities);
}

static void file_expect(struct task_tracker *tracker, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	struct stat status;
	auto_close int fd = real ? file_open_regular(real, &status) : -1;
	struct file_id id;

	if (fd < 0)
		return;
	id = identity_read(tracker->identities, fd, &status);
	identity_note(tracker->identities, real, &status, &id, status.st_dev, status.st_ino);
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

char *mapped_path_clean(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", NULL };
	char *clean = g_strdup(path);

	if (g_str_has_suffix(clean, DELETED_SUFFIX))
		clean[strlen(clean) - strlen(DELETED_SUFFIX)] = '\0';
	if (g_strv_contains(anonymous, clean))
		*clean = '\0';
	return clean;
}

static void record_add(struct task_tracker *tracker, const struct record *record)
{
	record_sorter_add(tracker->sorter, record);
	tracker->record_added(tracker->context, record);
}

static void mapping_add(struct task_tracker *tracker, struct record_mapping mapping,
			const struct file_claim *claim)
{
	g_autofree char *path = mapped_path_clean(mapping.path);

	mapping.path = path;
	if (*path == '/') {
		auto_close int fd = identity_find(tracker->identities,
						  tracker->may_use_proc ? &tracker->roots : NULL,
						  &mapping, claim);

		if (mapping.id.kind)
			tracker->file_mapped(tracker->context, &mapping, fd);
	} else if (!strcmp(path, "[vdso]") && mapping.addr > UINT32_MAX) {
		mapping.id = tracker->vdso.id;
	}
	record_add(tracker, &(struct record){ .type = RECORD_MAPPING, .mapping = mapping });
}

void task_tracker_add(struct task_tracker *tracker, const struct record *record,
		      const struct file_claim *claim)
{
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
