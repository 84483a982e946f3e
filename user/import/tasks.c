// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/real_path.h"
#include "import/tasks.h"
#include "linux/loaded/members.h"
#include "linux/task_tracker.h"
#include "resolve/locate/sysroot.h"
#include "runtime/jit_log.h"

#define NOBODY 65534
/* The most bytes of task and mapping records that may wait to be sorted by time. */
#define TASKS_WINDOW_SIZE (64 * MIB)

/* A record that waits for its turn in time, with a copy of its name or path. */
struct change {
	struct record record;
	struct file_claim claim;
	u64 number; /* in the order of arrival */
	size_t size;
	char text[];
};

struct jit_owner {
	struct capture_writer *writer;
	u32 pid;
	u32 exec_count;
	u64 start_ns;
};

static int change_compare(const void *a_data, const void *b_data, void *unused)
{
	const struct change *a = a_data, *b = b_data;

	return COMPARE(a->record.time_ns, b->record.time_ns) ?: COMPARE(a->number, b->number);
}

static void change_add(struct task_log *log, struct change change, const char *text)
{
	struct change *kept;

	change.size = sizeof(change) + strlen(text) + 1;
	change.number = log->arrived_count++;
	kept = g_malloc(change.size);
	*kept = change;
	memcpy(kept->text, text, change.size - sizeof(change));
	g_sequence_insert_sorted(log->waiting, kept, change_compare, NULL);
	log->waiting_size += change.size;
}

void task_log_init(struct task_log *log)
{
	log->waiting = g_sequence_new(g_free);
	log->identities = identities_new();
	log->members = members_new();
	log->jit_processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	log->vdso = vdso_find();
	change_add(log, (struct change){ .record.type = RECORD_NAME }, "swapper");
}

void task_log_deinit(struct task_log *log)
{
	g_sequence_free(log->waiting);
	members_free(log->members);
	identities_free(log->identities);
	g_hash_table_unref(log->jit_processes);
}

/* An inode's number is given to the next file, but with another generation. */
static bool is_same_generation(int fd, u64 generation)
{
	long found = 0;

	return !generation || ioctl(fd, FS_IOC_GETVERSION, &found) || (u32)found == (u32)generation;
}

/*
 * The ctime, as a copy can keep an old mtime; but the mtime for a file with hard links, since
 * perf's cache makes those, which changes the ctime.
 */
static u64 changed_unix_ns(const struct stat *status)
{
	return timespec_ns(status->st_nlink > 1 ? status->st_mtim : status->st_ctim);
}

/*
 * Anyone can write this host's name and a path into a perf.data, and would get the names in a
 * private binary. So without the inode, the file must be public or in the user's project.
 */
static bool is_claim_credible(const struct change *change, int fd, const struct stat *status)
{
	g_autofree char *real_path = NULL;

	if (change->claim.inode)
		return file_claim_holds(&change->claim, fd, status);
	real_path = real_path_of(fd);
	return file_is_open_to(fd, NOBODY) || real_path_is_in_project(real_path);
}

/*
 * Identifies a file that perf lists no build ID for, if it is still the file that perf saw. For a
 * member of that file, returns the mapping's new path.
 */
static char *file_identify(struct task_log *log, struct change *change, const char *path)
{
	struct record_mapping *mapping = &change->record.mapping;
	struct stat status;
	auto_close int fd = perf_info_is_local(log->info) ? file_open_regular(path, &status) : -1;

	if (fd < 0 || changed_unix_ns(&status) > log->files.unix_ns ||
	    !is_claim_credible(change, fd, &status) ||
	    !is_same_generation(fd, change->claim.generation))
		return NULL;
	mapping->id = identity_read(log->identities, fd, &status);
	return identity_has_code(log->identities, fd, &status, mapping->file_offset) ?
		       NULL :
		       member_find(log->members, fd, mapping);
}

/* Identifies the file at @path in the sysroot, unchecked: the user vouches for what is there. */
static struct file_id sysroot_identify(struct task_log *log, const char *path)
{
	g_autofree char *inside = sysroot_resolve(log->files.sysroot, path);
	struct stat status;
	auto_close int fd = inside ? file_open_regular(inside, &status) : -1;

	log->vouched_count += fd >= 0;
	return fd < 0 ? (struct file_id){} : identity_read(log->identities, fd, &status);
}

/* perf does not record a file's owner, so take that of the file that is at @path now. */
static u32 claimant_find(const struct task_log *log, const char *path)
{
	struct stat status;

	return perf_info_is_local(log->info) && !stat(path, &status) ? file_claimant(&status) : 0;
}

static void jit_owner_add(struct task_log *log, u32 pid)
{
	const struct process *process =
		timeline_process(capture_writer_timeline(log->writer), pid, UINT64_MAX);
	struct jit_owner owner = { log->writer, pid, process->exec_count, process->start_ns };

	g_hash_table_insert(log->jit_processes, GUINT_TO_POINTER(pid),
			    g_memdup2(&owner, sizeof(owner)));
}

static void mapping_write(struct task_log *log, struct change *change)
{
	struct record_mapping *mapping = &change->record.mapping;
	g_autofree char *path = mapped_path_clean(change->text), *member_path = NULL;
	bool is_vdso = g_str_equal(path, "[vdso]");

	mapping->path = path;
	/* A 32-bit task's vDSO is mapped as [vdso] too, but the listed build ID is not its own. */
	if (!mapping->id.kind && (!is_vdso || mapping->addr > UINT32_MAX))
		mapping->id = perf_info_build_id(log->info, change->text);
	if (mapping->id.kind && *path == '/')
		mapping->id.claimant = claimant_find(log, path);
	if (!mapping->id.kind && *path == '/') {
		member_path = file_identify(log, change, path);
		if (!mapping->id.kind && log->files.sysroot)
			mapping->id = sysroot_identify(log, path);
		log->unidentified_count += !mapping->id.kind && !g_str_has_prefix(path, "/memfd:");
	}
	if (!mapping->id.kind && is_vdso && mapping->addr > UINT32_MAX &&
	    kernel_is_running(log->kernel))
		mapping->id = log->vdso.id;
	capture_write(log->writer, &change->record);
	if (!mapping->id.kind && *path != '[')
		jit_owner_add(log, mapping->pid);
}

/* A process that ran before the recording is introduced by the name of its first thread. */
static void task_write(struct task_log *log, struct change *change)
{
	struct record *record = &change->record;
	const struct process *known = timeline_process(capture_writer_timeline(log->writer),
						       record->task.pid, UINT64_MAX);

	record->task.name = change->text;
	if (record->type == RECORD_NAME && record->task.pid == record->task.tid &&
	    (!known || !*known->name))
		capture_write(log->writer,
			      &(struct record){ .type = RECORD_PROCESS, .task = record->task });
	capture_write(log->writer, record);
}

/* Writes the oldest records: those up to @time_ns, and more until at most @size bytes wait. */
static void changes_write(struct task_log *log, u64 time_ns, size_t size)
{
	size_t size_before = log->waiting_size;

	while (!g_sequence_is_empty(log->waiting)) {
		GSequenceIter *oldest = g_sequence_get_begin_iter(log->waiting);
		struct change *change = g_sequence_get(oldest);
		u64 change_ns = change->record.time_ns;

		if (change_ns > time_ns && log->waiting_size <= size)
			break;
		log->late_count += change_ns && change_ns < log->written_ns;
		log->written_ns = MAX(log->written_ns, change_ns);
		log->waiting_size -= change->size;
		if (change->record.type == RECORD_MAPPING)
			mapping_write(log, change);
		else
			task_write(log, change);
		g_sequence_remove(oldest);
	}
	if (log->waiting_size < size_before)
		capture_writer_flush(log->writer, 0);
}

void task_log_release(struct task_log *log, u64 time_ns)
{
	changes_write(log, time_ns, SIZE_MAX);
}

void task_log_add(struct task_log *log, const struct perf_sideband *parsed)
{
	const struct record *record = &parsed->record;

	change_add(log, (struct change){ *record, parsed->claim },
		   record->type == RECORD_MAPPING ? record->mapping.path :
		   record->task.name		  ?:
						    "");
	if (log->waiting_size > TASKS_WINDOW_SIZE)
		changes_write(log, 0, TASKS_WINDOW_SIZE / 2);
}

/* Nothing says when a line was written, so an address with two names gets neither. */
static void jit_symbol_write(void *context, struct record_jit_symbol *symbol)
{
	const struct jit_owner *owner = context;

	symbol->pid = owner->pid;
	symbol->exec_count = owner->exec_count;
	symbol->start_ns = owner->start_ns;
	symbol->time_ns = symbol->uncertainty_ns = UINT64_MAX;
	capture_write(owner->writer,
		      &(struct record){ .type = RECORD_JIT_SYMBOL, .jit_symbol = *symbol });
}

/* A map that is younger than the recording is that of a later process with the same PID. */
static bool is_born_after(int fd, u64 unix_ns)
{
	struct statx status;

	return !statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) &&
	       status.stx_mask & STATX_BTIME && (u64)status.stx_btime.tv_sec > unix_ns / NS_PER_S;
}

/* Anyone can put a file with the right name in /tmp, so a link or a stranger's is refused. */
static int jit_map_open(struct task_log *log, u32 pid)
{
	g_autofree char *name = jit_log_name(&perf_map_format, pid);
	g_autofree char *path = g_build_filename("/tmp", name, NULL);
	struct stat status;
	auto_close int fd = file_open_regular_at(AT_FDCWD, path, O_NOFOLLOW, &status);

	if (fd >= 0 && !file_claimant(&status) && status.st_nlink == 1)
		return g_steal_fd(&fd);
	log->refused_map_count += fd >= 0 || errno == ENODEV;
	return -1;
}

static void jit_map_read(void *key, void *value, void *context)
{
	struct task_log *log = context;
	struct jit_owner *owner = value;
	struct jit_log map = { &perf_map_format, jit_map_open(log, owner->pid), 0, jit_symbol_write,
			       owner };

	if (map.fd >= 0 && !is_born_after(map.fd, log->files.unix_ns))
		while (jit_log_read(&map))
			continue;
	jit_log_close(&map);
}

void task_log_finish(struct task_log *log)
{
	task_log_release(log, UINT64_MAX);
	if (perf_info_is_local(log->info))
		g_hash_table_foreach(log->jit_processes, jit_map_read, log);
	/* The image of this machine's vDSO is used only for mappings that have its build ID. */
	if (log->vdso.id.kind)
		capture_write(log->writer,
			      &(struct record){ .type = RECORD_IMAGE, .image = log->vdso });
}
