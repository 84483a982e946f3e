// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/table.h"
#include "record/store_part.h"
#include "record/store_writer.h"

/*
 * A file is held open from its mapping until its process has had time to be sampled, because by
 * then the process, the file and its container may all be gone. Not for longer: that keeps mounts
 * busy.
 */
#define HOLD_NS (5 * NS_PER_S)
#define HOLD_LIMIT 128
#define LEAST_FREE_FILES 16 /* for what cannot do without */
#define KNOWN_LIMIT 65536

struct job {
	struct file_id id; /* of no kind: stop */
	int fd;		   /* -1 if the file is to be found through the process */
	u64 held_since_ns;
	char *paths[5];
};

struct store_part {
	struct recording *recording;
	GQueue held;	    /* of struct job, oldest first */
	struct table known; /* the files that have been passed on */
	GArray *sampled_pids;
	GAsyncQueue *jobs;
	int queued_fds; /* atomic */
	GThread *thread;

	/* The thread's. */
	struct store_writer writer;
	bool has_complained;
};

static void job_free(void *pointer)
{
	struct job *job = pointer;

	fd_close(&job->fd);
	for (char **path = job->paths; *path; path++)
		g_free(*path);
	g_free(job);
}

static struct job *job_new(const struct file_id *id, int fd)
{
	return g_memdup2(&(struct job){ *id, fd, monotonic_ns() }, sizeof(struct job));
}

static int job_open(const struct job *job)
{
	for (char *const *path = job->paths; *path; path++) {
		auto_close int fd = file_open_regular(*path, NULL);
		struct file_id id = fd < 0 ? (struct file_id){} : file_id_of_fd(fd);

		if (file_id_is_same(&id, &job->id))
			return g_steal_fd(&fd);
	}
	return -1;
}

static void job_run(struct store_part *store, struct job *job)
{
	g_autoptr(GError) error = NULL;

	if (job->fd >= 0)
		g_atomic_int_add(&store->queued_fds, -1);
	else
		job->fd = job_open(job);
	if (job->fd < 0 || store_writer_add(&store->writer, &job->id, job->fd, &error) ||
	    store->has_complained)
		return;
	notice(recording_notices(store->recording),
	       "binaries are not all kept, so report or archive the capture before they change: %s",
	       error->message);
	store->has_complained = true;
}

static void *jobs_run(void *context)
{
	struct store_part *store = context;
	struct job *job;

	while ((job = g_async_queue_pop(store->jobs))->id.kind != FILE_ID_NONE) {
		job_run(store, job);
		job_free(job);
	}
	job_free(job);
	return NULL;
}

static u64 id_key(const struct file_id *id)
{
	u64 key = id->claimant;

	for (size_t i = 0; i < id->size; i += sizeof(u64)) {
		u64 word;

		memcpy(&word, id->bytes + i, sizeof(word));
		key = hash_u64(key) ^ word;
	}
	return key;
}

static struct job *held_take(struct store_part *store, const struct file_id *id)
{
	for (GList *link = store->held.tail; link; link = link->prev) {
		struct job *job = link->data;

		if (file_id_is_same(&job->id, id)) {
			g_queue_delete_link(&store->held, link);
			return job;
		}
	}
	return NULL;
}

static struct job *job_through_process(u32 pid, const struct mapping *mapping)
{
	struct job *job = job_new(&mapping->file->id, -1);

	job->paths[0] = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
					mapping->addr, mapping->end_addr);
	job->paths[1] = g_strdup_printf("/proc/%u/root/%s", pid, mapping->file->path);
	job->paths[2] = g_strdup_printf("/proc/%u/exe", pid);
	job->paths[3] = g_strdup(mapping->file->path);
	return job;
}

static void mapping_keep(struct store_part *store, u32 pid, const struct mapping *mapping)
{
	const struct file_id *id = &mapping->file->id;
	struct job *job;

	if (id->kind == FILE_ID_NONE || mapping->file->path[0] == '[' ||
	    table_get(&store->known, id_key(id)))
		return;
	if (store->known.count == KNOWN_LIMIT)
		table_clear(&store->known);
	table_put(&store->known, id_key(id), 1);
	job = held_take(store, id) ?: job_through_process(pid, mapping);
	if (job->fd >= 0)
		g_atomic_int_inc(&store->queued_fds);
	g_async_queue_push(store->jobs, job);
}

static void process_keep(struct store_part *store, u32 pid)
{
	const struct process *process =
		timeline_process(recording_timeline(store->recording), pid, UINT64_MAX);

	for (; process; process = process->earlier) {
		g_autoptr(GPtrArray) mappings = space_list(&process->space);

		pointers_for_each(const struct mapping, mapping, mappings)
			mapping_keep(store, pid, mapping);
	}
}

static bool store_open(struct recording *recording, void **part, GError **error)
{
	struct store_writer writer;
	struct store_part *store;

	if (!store_writer_init(&writer, recording_owner(recording), error))
		return false;
	if (!writer.size_limit) {
		store_writer_deinit(&writer);
		return true;
	}
	*part = store = g_new0(struct store_part, 1);
	store->recording = recording;
	store->writer = writer;
	store->sampled_pids = g_array_new(FALSE, FALSE, sizeof(u32));
	store->jobs = g_async_queue_new_full(job_free);
	return true;
}

static bool store_start(void *part, GError **error)
{
	struct store_part *store = part;

	store->thread = thread_start("blip-store", jobs_run, store);
	return shortage_check(error);
}

/* A new descriptor is the lowest free one, so its number tells how many are left. */
static int spare_descriptor(int fd)
{
	auto_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct rlimit files = {};

	getrlimit(RLIMIT_NOFILE, &files);
	return copy + MAX(LEAST_FREE_FILES, files.rlim_cur / 8) < files.rlim_cur ?
		       g_steal_fd(&copy) :
		       -1;
}

static void store_file_mapped(void *part, const struct record_mapping *mapping, int fd)
{
	struct store_part *store = part;
	struct job *job;

	if (fd < 0 || table_get(&store->known, id_key(&mapping->id)) ||
	    g_atomic_int_get(&store->queued_fds) >= HOLD_LIMIT)
		return;
	job = held_take(store, &mapping->id) ?: job_new(&mapping->id, spare_descriptor(fd));
	if (job->fd < 0) {
		job_free(job);
		return;
	}
	job->held_since_ns = monotonic_ns();
	g_queue_push_tail(&store->held, job);
	if (store->held.length > HOLD_LIMIT)
		job_free(g_queue_pop_head(&store->held));
}

static void store_process_sampled(void *part, u32 pid)
{
	struct store_part *store = part;

	process_keep(store, pid);
	g_array_append_val(store->sampled_pids, pid);
}

/* Looks at sampled processes once more, for the mappings that had not settled the first time. */
static void store_tick(void *part, u64 now_ns)
{
	struct store_part *store = part;
	const struct job *oldest;

	array_for_each(const u32, pid, store->sampled_pids)
		process_keep(store, *pid);
	g_array_set_size(store->sampled_pids, 0);
	while ((oldest = g_queue_peek_head(&store->held)) &&
	       oldest->held_since_ns + HOLD_NS < now_ns)
		job_free(g_queue_pop_head(&store->held));
}

static void jobs_await(struct store_part *store)
{
	if (!store->thread)
		return;
	g_async_queue_push(store->jobs, job_new(&(struct file_id){}, -1));
	g_thread_join(g_steal_pointer(&store->thread));
}

static void store_finish(void *part)
{
	store_tick(part, UINT64_MAX);
}

static void store_close(void *part)
{
	struct store_part *store = part;

	jobs_await(store);
	g_queue_clear_full(&store->held, job_free);
	table_deinit(&store->known);
	g_array_unref(store->sampled_pids);
	g_async_queue_unref(store->jobs);
	store_writer_deinit(&store->writer);
	g_free(store);
}

const struct part_ops store_part = {
	.open = store_open,
	.start = store_start,
	.tick = store_tick,
	.file_mapped = store_file_mapped,
	.process_sampled = store_process_sampled,
	.finish = store_finish,
	.close = store_close,
};
