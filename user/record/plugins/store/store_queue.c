// SPDX-License-Identifier: GPL-2.0-only
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "capture/types/elf_member.h"
#include "linux/proc.h"
#include "record/plugins/store/outline_writer.h"
#include "record/plugins/store/store_queue.h"
#include "record/plugins/store/store_writer.h"

/* A file for which an outline would do is copied whole once it has a sample per so many bytes. */
#define BYTES_PER_SAMPLE (4 * KIB)
/* When the whole system is sampled, one sample is enough to copy a file up to this size. */
#define BYSTANDER_FREE_SIZE (16 * MIB)
#define LEAST_FREE_FILES 16

/* A larger file waits longer for a spare CPU, so its copy is a small share of the time so far. */
#define LEAST_PATIENCE_NS (2 * NS_PER_S)
#define PATIENCE_NS_PER_KIB NS_PER_MS
#define MOST_PATIENCE_NS (30 * NS_PER_S)
#define LONGEST_PAUSE_NS (2 * NS_PER_S)
#define WAITING_LIMIT 32
/* Up to this size, a file that could be overwritten waits as a copy in memory. */
#define MEMORY_COPY_SIZE MIB
#define MEMBER_MAX_SIZE (512 * MIB)
/* A library that has not changed for so long is not being worked on. */
#define SETTLED_LIBRARY_S (24 * 60 * 60)
/* /proc rounds the start of a process down to a clock tick. */
#define START_TIME_SLACK_NS (20 * NS_PER_MS)

struct store_queue {
	const struct plugin_host *host;
	GAsyncQueue *new_jobs; /* one without an ID tells the thread to stop */
	_Atomic u32 new_fds;
	GThread *thread;
	sem_t started;
	u64 start_ns;
	struct pacer pacer;

	/* Only the thread uses the rest. */
	GQueue waiting;
	struct store_job *running;
	struct store_writer writer;
	struct table wanted_samples; /* by store_key(): when to look at a file again */
	bool has_complained;
};

struct store_job *store_job_new(const struct file_id *id, int fd)
{
	return g_memdup2(&(struct store_job){ *id, fd, monotonic_ns() }, sizeof(struct store_job));
}

void store_job_free(void *pointer)
{
	struct store_job *job = pointer;

	fd_close(&job->fd);
	g_free((char *)job->mapping.path);
	g_free(job);
}

u64 store_key(const struct file_id *id)
{
	u64 key = id->claimant;

	for (size_t i = 0; i < id->size; i += sizeof(u64)) {
		u64 word;

		memcpy(&word, id->bytes + i, sizeof(word));
		key = hash_u64(key) ^ word;
	}
	return key;
}

bool store_may_hold(int new_fd)
{
	u64 left = proc_count_free_fds(new_fd);

	return left > MAX(LEAST_FREE_FILES, (left + (u64)new_fd) / 8);
}

int store_open_mapped(const struct record_mapping *mapping, const struct file_id *id)
{
	for (enum route route = 0; route < ROUTE_COUNT; route++) {
		g_autofree char *path = route_path(route, mapping);
		auto_close int fd = file_open_regular(path, NULL);
		struct file_id found = file_id_of_member(fd, member_offset(mapping->path));

		if (file_id_is_same(&found, id))
			return g_steal_fd(&fd);
	}
	return -1;
}

static int memory_copy(int fd, u64 offset, u64 size)
{
	auto_close int copy = memfd_create("blip-store", MFD_CLOEXEC);

	return copy >= 0 && sendfile(copy, fd, &(off_t){ (off_t)offset }, size) == (ssize_t)size ?
		       g_steal_fd(&copy) :
		       -1;
}

/* How many samples make it worth copying the file whole, and not just its outline. */
static u64 samples_needed(const struct store_job *job, bool samples_everybody)
{
	bool has_dwarf = file_has_dwarf(job->fd);
	struct stat status = {};
	u64 size;

	fstat(job->fd, &status);
	size = (u64)status.st_size;
	if (!has_dwarf && job->is_installed)
		return size / BYTES_PER_SAMPLE + 1;
	if (samples_everybody)
		return (size - MIN(size, BYSTANDER_FREE_SIZE)) / BYTES_PER_SAMPLE + 1;
	/* DWARF is kept without samples: callers need lines, and only unwinding finds callers. */
	return has_dwarf ? 0 : 1;
}

/* Exchanges the container for a copy of the member in memory. */
static bool member_extract(struct store_job *job, u64 offset)
{
	auto_close int container = g_steal_fd(&job->fd);
	struct stat status = {};
	u64 size;

	fstat(container, &status);
	size = member_size((struct elf_input){ container, .start = offset }, (u64)status.st_size);
	job->fd = size <= MEMBER_MAX_SIZE ? memory_copy(container, offset, size) : -1;
	return job->fd >= 0;
}

static void job_run(struct store_queue *queue, const struct store_job *job)
{
	u64 needed = samples_needed(job, queue->host->settings->system_wide);
	g_autoptr(GError) error = NULL;

	if (queue->wanted_samples.count == STORE_KNOWN_LIMIT)
		table_clear(&queue->wanted_samples);
	table_put(&queue->wanted_samples, store_key(&job->id),
		  job->samples < needed ? needed : UINT64_MAX);
	if (store_writer_add(&queue->writer, &job->id, job->fd, job->samples >= needed, &error) ||
	    queue->has_complained)
		return;
	notice(queue->host->notices,
	       "binaries are not all kept, so report or archive the capture before they change: %s",
	       error->message);
	queue->has_complained = true;
}

bool store_job_copy_to_memory(struct store_job *job, const struct stat *status)
{
	bool is_small = (u64)status->st_size <= MEMORY_COPY_SIZE;
	auto_close int copy = is_small ? memory_copy(job->fd, 0, (u64)status->st_size) : -1;
	struct stat after;

	if (copy < 0 || fstat(job->fd, &after) || after.st_size != status->st_size ||
	    timespec_ns(after.st_mtim) != timespec_ns(status->st_mtim))
		return false;
	fd_close(&job->fd);
	job->fd = g_steal_fd(&copy);
	return true;
}

/* A process that the recording has seen begin may be one step of a script, and cp the next. */
static bool process_is_lasting(const struct store_queue *queue, const struct store_job *job)
{
	struct proc_task task;

	return job->is_of_command || (proc_read_task(job->mapping.pid, job->mapping.pid, &task) &&
				      task.start_ns + START_TIME_SLACK_NS < queue->start_ns);
}

/* The kernel refuses to write to a running program, but a library can be unloaded and replaced. */
static bool may_be_reloaded(const struct store_job *job, const struct stat *status)
{
	g_autofree char *link = route_path(ROUTE_EXE, &job->mapping);
	struct stat program;

	return status->st_mtime > time(NULL) - SETTLED_LIBRARY_S &&
	       (stat(link, &program) || program.st_dev != status->st_dev ||
		program.st_ino != status->st_ino);
}

/*
 * Decides how long the job may wait. An open file survives its removal, and that of its container,
 * but not a write in place.
 */
static void job_secure(struct store_queue *queue, struct store_job *job)
{
	struct stat status = {};
	u64 size;

	fstat(job->fd, &status);
	size = (u64)status.st_size;
	job->is_installed = file_is_installed(job->mapping.path, &status);
	if (queue->pacer.is_hurried || !store_may_hold(job->fd) ||
	    (!job->is_installed && store_writer_has(&queue->writer, &job->id, &status)))
		return;
	job->needs_process = !job->is_installed && !store_job_copy_to_memory(job, &status);
	if (!job->needs_process ||
	    (process_is_lasting(queue, job) && !may_be_reloaded(job, &status)))
		job->due_ns =
			monotonic_ns() +
			MIN(LEAST_PATIENCE_NS + size / KIB * PATIENCE_NS_PER_KIB, MOST_PATIENCE_NS);
}

static struct store_job *waiting_find(const struct store_queue *queue, const struct file_id *id)
{
	for (GList *link = queue->waiting.head; link; link = link->next)
		if (file_id_is_same(&((struct store_job *)link->data)->id, id))
			return link->data;
	return NULL;
}

/* Returns whether @job has joined those that wait. */
static bool job_admit(struct store_queue *queue, struct store_job *job)
{
	struct store_job *earlier = waiting_find(queue, &job->id);

	queue->new_fds -= job->fd >= 0;
	if (earlier) {
		earlier->samples = MAX(earlier->samples, job->samples);
		return false;
	}
	if (job->samples < table_get(&queue->wanted_samples, store_key(&job->id)))
		return false;
	if (job->fd < 0)
		job->fd = store_open_mapped(&job->mapping, &job->id);
	if (job->fd < 0)
		return false;
	job_secure(queue, job);
	g_queue_push_tail(&queue->waiting, job);
	return true;
}

static bool job_is_due(const struct store_job *job)
{
	return monotonic_ns() >= job->due_ns ||
	       (job->needs_process && process_has_ended(job->mapping.pid));
}

static GList *due_find(const struct store_queue *queue)
{
	for (GList *link = queue->waiting.head; link; link = link->next)
		if (queue->waiting.length > WAITING_LIMIT || job_is_due(link->data))
			return link;
	return NULL;
}

/* A job that has begun must end before a new one can be secured, or a waiting one can begin. */
static bool work_is_due(void *context)
{
	const struct store_queue *queue = context;

	return due_find(queue) || (queue->running && (job_is_due(queue->running) ||
						      g_async_queue_length(queue->new_jobs) > 0));
}

static void next_run(struct store_queue *queue)
{
	GList *link = due_find(queue) ?: queue->waiting.head;
	u64 offset;

	queue->running = link->data;
	g_queue_delete_link(&queue->waiting, link);
	offset = member_offset(queue->running->mapping.path);
	if (!offset || member_extract(queue->running, offset))
		job_run(queue, queue->running);
	g_clear_pointer(&queue->running, store_job_free);
}

/* Each wake-up costs the program too, and only the end of a process calls for frequent ones. */
static u64 pause_choose(const struct store_queue *queue)
{
	u64 now_ns = monotonic_ns(), pause_ns = LONGEST_PAUSE_NS;

	for (GList *link = queue->waiting.head; link; link = link->next) {
		const struct store_job *job = link->data;

		pause_ns = MIN(pause_ns, job->due_ns - MIN(job->due_ns, now_ns));
		if (job->needs_process)
			pause_ns = MIN(pause_ns, PACER_POLL_NS);
	}
	return pause_ns;
}

/* Runs the waiting jobs as the pacer allows. New jobs go before all but those that are due. */
static struct store_job *new_job_await(struct store_queue *queue)
{
	struct store_job *job = NULL;

	while (!job && queue->waiting.length) {
		job = due_find(queue) ? NULL : g_async_queue_try_pop(queue->new_jobs);
		if (!job && pacer_allows(&queue->pacer))
			next_run(queue);
		else if (!job)
			job = g_async_queue_timeout_pop(queue->new_jobs,
							pause_choose(queue) / NS_PER_US + 1);
	}
	return job ?: g_async_queue_pop(queue->new_jobs);
}

static void *jobs_run(void *context)
{
	struct store_queue *queue = context;
	struct store_job *job;

	sem_post(&queue->started);
	while ((job = new_job_await(queue))->id.kind != FILE_ID_NONE)
		if (!job_admit(queue, job))
			store_job_free(job);
	store_job_free(job);
	while (queue->waiting.length)
		next_run(queue);
	return NULL;
}

bool store_queue_open(const struct plugin_host *host, struct store_queue **result, GError **error)
{
	g_autofree struct store_queue *queue = g_new0(struct store_queue, 1);

	*result = NULL;
	if (!store_writer_init(&queue->writer, host->owner, &queue->pacer, error))
		return false;
	if (!queue->writer.quota.size_limit) {
		store_writer_deinit(&queue->writer);
		return true;
	}
	queue->host = host;
	queue->new_jobs = g_async_queue_new_full(store_job_free);
	sem_init(&queue->started, 0, 0);
	pacer_init(&queue->pacer, work_is_due, queue);
	*result = g_steal_pointer(&queue);
	return true;
}

bool store_queue_start(struct store_queue *queue, GError **error)
{
	queue->start_ns = monotonic_ns();
	queue->thread = thread_start("blip-store", jobs_run, queue);
	/* Or it would first run beside the program. */
	if (queue->thread)
		TEMP_FAILURE_RETRY(sem_wait(&queue->started));
	return shortage_check(error);
}

void store_queue_close(struct store_queue *queue)
{
	g_autofree char *losses = NULL;

	store_queue_hurry(queue);
	store_queue_push(queue, store_job_new(&(struct file_id){}, -1));
	g_clear_pointer(&queue->thread, g_thread_join);
	if (queue->writer.refusal && !queue->has_complained)
		notice(queue->host->notices,
		       "of some binaries only names and unwind rules are kept: %s",
		       queue->writer.refusal->message);
	losses = store_writer_describe_losses(&queue->writer);
	if (losses)
		notice(queue->host->notices, "%s", losses);

	table_deinit(&queue->wanted_samples);
	g_async_queue_unref(queue->new_jobs);
	sem_destroy(&queue->started);
	pacer_deinit(&queue->pacer);
	store_writer_deinit(&queue->writer);
	g_free(queue);
}

void store_queue_push(struct store_queue *queue, struct store_job *job)
{
	job->is_of_command = job->mapping.pid == (u32)queue->host->command->pid;
	queue->new_fds += job->fd >= 0;
	g_async_queue_push(queue->new_jobs, job);
}

void store_queue_hurry(struct store_queue *queue)
{
	pacer_hurry(&queue->pacer);
}

u32 store_queue_count_fds(const struct store_queue *queue)
{
	return queue->new_fds;
}
