// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the binaries that the store is to keep for a recording, and holds them open. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/types/elf_member.h"
#include "linux/identities.h"
#include "linux/proc.h"
#include "record/plugins/plugin.h"
#include "record/plugins/store/sampled_mappings.h"
#include "record/plugins/store/store_queue.h"

/*
 * A file is held open from its mapping until its process has had time to be sampled, because by
 * then the process, the file and its container may all be gone. Not for longer: that keeps mounts
 * busy.
 */
#define HOLD_NS (5 * NS_PER_S)
#define HOLD_LIMIT 128

/* Where the samples of one flush have been. */
struct sampled_batch {
	GArray *pids;
	GArray *pages; /* of struct page_count */
	u64 time_ns;
	u64 timeline_records; /* the store's, at that time */
	bool is_counted;
};

struct known_file {
	u64 samples;
	u64 queued_samples; /* at the last job */
	bool is_queued;
};

struct store {
	const struct plugin_host *host;
	GQueue held;	   /* of struct store_job, oldest first */
	GHashTable *known; /* struct known_file by store_key() */
	GQueue batches; /* of struct sampled_batch, oldest first, until their mappings have settled
			 */
	u64 timeline_records;
	u64 tick_ns;
	struct store_queue *queue;
};

static struct store_job *held_take(struct store *store, const struct file_id *id)
{
	for (GList *link = store->held.tail; link; link = link->prev) {
		struct store_job *job = link->data;

		if (file_id_is_same(&job->id, id)) {
			g_queue_delete_link(&store->held, link);
			return job;
		}
	}
	return NULL;
}

static int held_compare(const void *left, const void *right, void *unused)
{
	const struct store_job *a = left, *b = right;

	return COMPARE(a->held_since_ns, b->held_since_ns);
}

/* A duplicate of @fd, or -1 if descriptors are short. */
static int spare_descriptor(int fd)
{
	auto_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return store_may_hold(copy) ? g_steal_fd(&copy) : -1;
}

static struct known_file *known_get(struct store *store, const struct file_id *id)
{
	void *key = GSIZE_TO_POINTER(store_key(id));
	struct known_file *known = g_hash_table_lookup(store->known, key);

	if (!known) {
		known = g_new0(struct known_file, 1);
		g_hash_table_insert(store->known, key, known);
	}
	return known;
}

/* Queues a file when it is first needed, and whenever its samples have grown by a quarter. */
static void mapping_keep(struct store *store, u32 pid, const struct mapping *mapping)
{
	const struct file_id *id = &mapping->file->id;
	struct known_file *known = known_get(store, id);
	struct store_job *job, *held;

	if (known->is_queued && known->samples <= known->queued_samples + known->queued_samples / 4)
		return;
	known->is_queued = true;
	known->queued_samples = known->samples;
	job = store_job_new(id, -1);
	job->mapping = (struct record_mapping){ .pid = pid,
						.addr = mapping->addr,
						.size = mapping->end_addr - mapping->addr,
						.path = g_strdup(mapping->file->path) };
	job->samples = known->samples;
	held = held_take(store, id);
	/* The same binary may be a member in one process, and a file in another. */
	if (held && member_offset(held->mapping.path) != member_offset(job->mapping.path)) {
		g_free((char *)job->mapping.path);
		job->mapping.path = g_strdup(held->mapping.path);
	}
	if (held && !known->samples) {
		/* Keep holding the file, for the samples that may yet come. */
		job->fd = spare_descriptor(held->fd);
		g_queue_insert_sorted(&store->held, held, held_compare, NULL);
	} else if (held) {
		job->fd = g_steal_fd(&held->fd);
		store_job_free(held);
	}
	store_queue_push(store->queue, job);
}

/* Keeps the files that have samples, or with stacks all. */
static void batch_keep(struct store *store, struct sampled_batch *batch)
{
	const struct timeline *timeline = capture_writer_timeline(store->host->output->writer);
	g_autoptr(GArray) all = sampled_mappings_list(timeline, batch->pids, batch->pages);

	if (g_hash_table_size(store->known) >= STORE_KNOWN_LIMIT)
		g_hash_table_remove_all(store->known);
	array_for_each(const struct sampled_mapping, one, all) {
		struct known_file *known =
			one->samples ? known_get(store, &one->mapping->file->id) : NULL;

		/* A second look is only for the files that the first has missed. */
		if (known && !(batch->is_counted && known->queued_samples))
			known->samples += one->samples;
	}
	array_for_each(const struct sampled_mapping, one, all)
		if (one->samples || store->host->settings->call_graph)
			mapping_keep(store, one->pid, one->mapping);
	batch->is_counted = true;
}

static void batch_free(void *pointer)
{
	struct sampled_batch *batch = pointer;

	g_array_unref(batch->pids);
	g_array_unref(batch->pages);
	g_free(batch);
}

/* Looks once more at the batches up to @until_ns, for the mappings that had not settled. */
static void batches_finish(struct store *store, u64 until_ns)
{
	struct sampled_batch *batch;

	while ((batch = g_queue_peek_head(&store->batches)) && batch->time_ns <= until_ns) {
		if (batch->timeline_records != store->timeline_records)
			batch_keep(store, batch);
		batch_free(g_queue_pop_head(&store->batches));
	}
}

static bool store_open(const struct plugin_host *host, void **state, GError **error)
{
	struct store_queue *queue;
	struct store *store;

	if (!store_queue_open(host, &queue, error))
		return false;
	if (!queue)
		return true;
	store = g_new0(struct store, 1);
	store->queue = queue;
	store->host = host;
	store->known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	*state = store;
	return true;
}

static bool store_start(void *state, GError **error)
{
	return store_queue_start(((struct store *)state)->queue, error);
}

static struct store_job *held_new(const struct store *store, const struct record_mapping *mapping,
				  int fd)
{
	auto_close int container = fd < 0 ? store_open_mapped(mapping, &mapping->id) : -1;
	struct store_job *job = store_job_new(&mapping->id, spare_descriptor(MAX(fd, container)));

	job->is_exposed =
		store->host->sampler->is_running && mapping->pid != (u32)store->host->command->pid;
	job->mapping = *mapping;
	job->mapping.path = g_strdup(mapping->path);
	return job;
}

static void store_file_mapped(void *state, const struct record_mapping *mapping, int fd)
{
	struct store *store = state;
	const struct known_file *known =
		g_hash_table_lookup(store->known, GSIZE_TO_POINTER(store_key(&mapping->id)));
	struct store_job *job;

	if ((fd < 0 && !member_offset(mapping->path)) || (known && known->queued_samples) ||
	    store_queue_count_fds(store->queue) >= HOLD_LIMIT)
		return;
	job = held_take(store, &mapping->id) ?: held_new(store, mapping, fd);
	if (job->fd < 0) {
		store_job_free(job);
		return;
	}
	job->held_since_ns = monotonic_ns();
	g_queue_push_tail(&store->held, job);
	if (store->held.length > HOLD_LIMIT)
		store_job_free(g_queue_pop_head(&store->held));
}

static void store_observe(void *state, const struct record *record)
{
	((struct store *)state)->timeline_records++;
}

static void store_sampled(void *state, const GArray *pids, const GArray *pages)
{
	struct store *store = state;
	struct sampled_batch *batch = g_new(struct sampled_batch, 1);

	*batch =
		(struct sampled_batch){ g_array_copy((GArray *)pids), g_array_copy((GArray *)pages),
					monotonic_ns(), store->timeline_records };
	batch_keep(store, batch);
	g_queue_push_tail(&store->batches, batch);
}

/*
 * A script may overwrite a program before the next flush tells of its samples. So a small file is
 * held as a copy, and a large one brings the flush forward.
 */
static void held_guard(struct store *store, struct store_job *job)
{
	struct file_id id;
	struct stat status;

	job->is_exposed = false;
	if (fstat(job->fd, &status) || file_is_installed(job->mapping.path, &status))
		return;
	if (!store_job_copy_to_memory(job, &status)) {
		store->host->output->wants_flush = true;
		return;
	}
	/* If it was overwritten already, the next mapping of the original must be held anew. */
	id = file_id_of_member(job->fd, member_offset(job->mapping.path));
	if (!file_id_equal(&id, &job->id))
		store_job_free(held_take(store, &job->id));
}

/* Whether its process still runs, but no path leads to the file that is held. */
static bool is_last_way(const struct store_job *job)
{
	auto_close int other = -1;
	struct stat status;

	if (fstat(job->fd, &status) || status.st_nlink || process_has_ended(job->mapping.pid))
		return false;
	other = store_open_mapped(&job->mapping, &job->id);
	return other < 0;
}

static void held_release(struct store *store, struct store_job *job, bool may_be_sampled)
{
	job->samples = 1;
	if (may_be_sampled && is_last_way(job))
		store_queue_push(store->queue, job);
	else
		store_job_free(job);
}

static void store_tick(void *state, u64 now_ns)
{
	struct store *store = state;
	const struct store_job *oldest;

	/* The timeline moves on after each tick, to a little before its time. */
	batches_finish(store, store->tick_ns - MIN(store->tick_ns, RECORDING_TICK_NS / 2));
	store->tick_ns = now_ns;
	while ((oldest = g_queue_peek_head(&store->held)) &&
	       oldest->held_since_ns + HOLD_NS < now_ns)
		held_release(store, g_queue_pop_head(&store->held), now_ns != UINT64_MAX);
	for (GList *link = store->held.head, *next; link && !store->host->sampler->end;
	     link = next) {
		next = link->next;
		if (((struct store_job *)link->data)->is_exposed)
			held_guard(store, link->data);
	}
}

static void store_finish(void *state)
{
	store_queue_hurry(((struct store *)state)->queue);
	batches_finish(state, UINT64_MAX);
	store_tick(state, UINT64_MAX);
}

static void store_close(void *state)
{
	struct store *store = state;

	store_queue_close(store->queue);
	g_queue_clear_full(&store->held, store_job_free);
	g_hash_table_unref(store->known);
	g_queue_clear_full(&store->batches, batch_free);
	g_free(store);
}

const struct recorder_plugin store_plugin = {
	.open = store_open,
	.start = store_start,
	.tick = store_tick,
	.file_mapped = store_file_mapped,
	.observe = store_observe,
	.sampled = store_sampled,
	.finish = store_finish,
	.close = store_close,
};
