// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the binaries that the store is to keep for a recording, and has a thread copy them. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/plugin.h"
#include "record/plugins/store/outline_writer.h"
#include "record/plugins/store/store_writer.h"

/*
 * A file is held open from its mapping until its process has had time to be sampled, because by
 * then the process, the file and its container may all be gone. Not for longer: that keeps mounts
 * busy.
 */
#define HOLD_NS (5 * NS_PER_S)
#define HOLD_LIMIT 128
#define LEAST_FREE_FILES 16 /* left for what cannot do without a descriptor */
#define KNOWN_LIMIT 65536
/* Each sample is counted twice: by store_sampled(), and by the store_tick() after it. */
#define COUNTINGS 2
/* A file for which an outline would do is copied whole once it has a sample per so many bytes. */
#define BYTES_PER_SAMPLE (4 * KIB)
/* When the whole system is sampled, one sample is enough to copy a file up to this size. */
#define BYSTANDER_FREE_SIZE (16 * MIB)

/* A file for the store's thread to copy, or one that is held open in case it gets samples. */
struct job {
	struct file_id id; /* FILE_ID_NONE tells the thread to stop */
	int fd;		   /* -1 if the file is to be found through the process */
	u64 held_since_ns;
	u64 samples;
	struct record_mapping mapping; /* its PID, addresses and path, once it is queued */
};

struct sampled_mapping {
	const struct mapping *mapping;
	u32 pid;
};

struct known_file {
	u64 samples;
	u64 queued_samples; /* at the last job */
	bool is_queued;
};

struct store {
	const struct plugin_host *host;
	GQueue held;	   /* of struct job, oldest first */
	GHashTable *known; /* struct known_file by id_key() */
	GArray *sampled_pids;
	GArray *pages; /* of struct page_count, sorted: those of @sampled_pids */
	GAsyncQueue *jobs;
	int queued_fds; /* atomic */
	GThread *thread;

	/* Only the store's thread uses the rest. */
	struct store_writer writer;
	struct table wanted_samples; /* by id_key(): when to look at a file again */
	bool has_complained;
};

static void job_free(void *pointer)
{
	struct job *job = pointer;

	fd_close(&job->fd);
	g_free((char *)job->mapping.path);
	g_free(job);
}

static struct job *job_new(const struct file_id *id, int fd)
{
	return g_memdup2(&(struct job){ *id, fd, monotonic_ns() }, sizeof(struct job));
}

static int job_open(const struct job *job)
{
	for (enum route route = 0; route < ROUTE_COUNT; route++) {
		g_autofree char *path = route_path(route, &job->mapping);
		auto_close int fd = file_open_regular(path, NULL);
		struct file_id id = fd < 0 ? (struct file_id){} : file_id_of_fd(fd);

		if (file_id_is_same(&id, &job->id))
			return g_steal_fd(&fd);
	}
	return -1;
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

/* A package's file stays where it is until an upgrade, and can be installed again. */
static bool is_installed(const char *path, const struct stat *status)
{
	static const char *const prefixes[] = { "/usr/",       "/lib",	      "/bin/", "/sbin/",
						"/nix/store/", "/gnu/store/", "/snap/" };
	struct stat there;

	if (g_str_has_prefix(path, "/usr/local/") || status->st_uid || stat(path, &there) ||
	    there.st_size != status->st_size || there.st_mtime != status->st_mtime)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	return false;
}

/* How many samples make it worth copying @fd, mapped as @path, whole and not just its outline. */
static u64 samples_needed(int fd, const char *path, bool samples_everybody)
{
	bool has_dwarf = file_has_dwarf(fd);
	struct stat status = {};
	u64 size;

	fstat(fd, &status);
	size = (u64)status.st_size;
	if (!has_dwarf && is_installed(path, &status))
		return size / BYTES_PER_SAMPLE + 1;
	if (samples_everybody)
		return (size - MIN(size, BYSTANDER_FREE_SIZE)) / BYTES_PER_SAMPLE + 1;
	/* DWARF is kept without samples: callers need lines, and only unwinding finds callers. */
	return has_dwarf ? 0 : 1;
}

static void job_run(struct store *store, struct job *job)
{
	u64 key = id_key(&job->id), needed;
	g_autoptr(GError) error = NULL;

	if (job->fd >= 0)
		g_atomic_int_add(&store->queued_fds, -1);
	if (job->samples < table_get(&store->wanted_samples, key))
		return;
	if (job->fd < 0)
		job->fd = job_open(job);
	if (job->fd < 0)
		return;
	needed = samples_needed(job->fd, job->mapping.path, store->host->settings->system_wide);
	if (store->wanted_samples.count == KNOWN_LIMIT)
		table_clear(&store->wanted_samples);
	table_put(&store->wanted_samples, key, job->samples < needed ? needed : UINT64_MAX);
	if (store_writer_add(&store->writer, &job->id, job->fd, job->samples >= needed, &error) ||
	    store->has_complained)
		return;
	notice(store->host->notices,
	       "binaries are not all kept, so report or archive the capture before they change: %s",
	       error->message);
	store->has_complained = true;
}

static void *jobs_run(void *context)
{
	struct store *store = context;
	struct job *job;

	while ((job = g_async_queue_pop(store->jobs))->id.kind != FILE_ID_NONE) {
		job_run(store, job);
		job_free(job);
	}
	job_free(job);
	return NULL;
}

static struct job *held_take(struct store *store, const struct file_id *id)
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

static int held_compare(const void *left, const void *right, void *unused)
{
	const struct job *a = left, *b = right;

	return COMPARE(a->held_since_ns, b->held_since_ns);
}

/* A duplicate of @fd, or -1 if that would leave less than an eighth of all descriptors. */
static int spare_descriptor(int fd)
{
	auto_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	u64 left = proc_count_free_fds(copy);

	return left > MAX(LEAST_FREE_FILES, (left + (u64)copy) / 8) ? g_steal_fd(&copy) : -1;
}

static struct known_file *known_get(struct store *store, const struct file_id *id)
{
	void *key = GSIZE_TO_POINTER(id_key(id));
	struct known_file *known = g_hash_table_lookup(store->known, key);

	if (!known) {
		known = g_new0(struct known_file, 1);
		g_hash_table_insert(store->known, key, known);
	}
	return known;
}

static int pages_compare(const void *left, const void *right)
{
	const struct page_count *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->page, b->page);
}

/* Pages have no times, so a file that was replaced may get its successor's samples too. */
static void mapping_count(struct store *store, u32 pid, const struct mapping *mapping)
{
	const struct page_count first = { mapping->addr >> PAGE_TALLY_SHIFT, pid };
	const struct page_count last = { (mapping->end_addr - 1) >> PAGE_TALLY_SHIFT, pid };
	const struct page_count *pages = (void *)store->pages->data;
	size_t low = 0, high = store->pages->len;
	u64 count = 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (pages_compare(&pages[middle], &first) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < store->pages->len && pages_compare(&pages[low], &last) <= 0; low++)
		count += pages[low].count;
	if (count)
		known_get(store, &mapping->file->id)->samples += count;
}

/* Queues a file when it is first needed, and whenever its samples have grown by a quarter. */
static void mapping_keep(struct store *store, u32 pid, const struct mapping *mapping)
{
	const struct file_id *id = &mapping->file->id;
	struct known_file *known = known_get(store, id);
	struct job *job, *held;

	if (known->is_queued ? known->samples <= known->queued_samples + known->queued_samples / 4 :
			       !known->samples && !store->host->settings->call_graph)
		return;
	known->is_queued = true;
	known->queued_samples = known->samples;
	job = job_new(id, -1);
	job->mapping = (struct record_mapping){ .pid = pid,
						.addr = mapping->addr,
						.size = mapping->end_addr - mapping->addr,
						.path = g_strdup(mapping->file->path) };
	job->samples = (known->samples + COUNTINGS - 1) / COUNTINGS;
	held = held_take(store, id);
	if (held && !known->samples) {
		/* Keep holding the file, for the samples that may yet come. */
		job->fd = spare_descriptor(held->fd);
		g_queue_insert_sorted(&store->held, held, held_compare, NULL);
	} else if (held) {
		job->fd = g_steal_fd(&held->fd);
		job_free(held);
	}
	if (job->fd >= 0)
		g_atomic_int_inc(&store->queued_fds);
	g_async_queue_push(store->jobs, job);
}

/* A struct sampled_mapping for each mapping of an identified file in the sampled processes. */
static GArray *mappings_list(const struct store *store)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct sampled_mapping));
	const struct timeline *timeline = capture_writer_timeline(store->host->output->writer);

	array_for_each(const u32, pid, store->sampled_pids) {
		for (const struct process *process = timeline_process(timeline, *pid, UINT64_MAX);
		     process; process = process->earlier) {
			g_autoptr(GPtrArray) mappings = address_space_list(&process->space);

			pointers_for_each(const struct mapping, mapping, mappings)
				if (mapping->file->id.kind && mapping->file->path[0] != '[')
					g_array_append_vals(
						all, &(struct sampled_mapping){ mapping, *pid }, 1);
		}
	}
	return all;
}

static void processes_keep(struct store *store)
{
	g_autoptr(GArray) all = mappings_list(store);

	if (g_hash_table_size(store->known) >= KNOWN_LIMIT)
		g_hash_table_remove_all(store->known);
	array_for_each(const struct sampled_mapping, one, all)
		mapping_count(store, one->pid, one->mapping);
	array_for_each(const struct sampled_mapping, one, all)
		mapping_keep(store, one->pid, one->mapping);
}

static bool store_open(const struct plugin_host *host, void **state, GError **error)
{
	g_autofree struct store *store = g_new0(struct store, 1);

	if (!store_writer_init(&store->writer, host->owner, error))
		return false;
	if (!store->writer.quota.size_limit) {
		store_writer_deinit(&store->writer);
		return true;
	}
	store->host = host;
	store->known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	store->pages = g_array_new(FALSE, FALSE, sizeof(struct page_count));
	store->sampled_pids = g_array_new(FALSE, FALSE, sizeof(u32));
	store->jobs = g_async_queue_new_full(job_free);
	*state = g_steal_pointer(&store);
	return true;
}

static bool store_start(void *state, GError **error)
{
	struct store *store = state;

	store->thread = thread_start("blip-store", jobs_run, store);
	return shortage_check(error);
}

static void store_file_mapped(void *state, const struct record_mapping *mapping, int fd)
{
	struct store *store = state;
	const struct known_file *known =
		g_hash_table_lookup(store->known, GSIZE_TO_POINTER(id_key(&mapping->id)));
	struct job *job;

	if (fd < 0 || (known && known->queued_samples) ||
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

static void store_sampled(void *state, const GArray *pids, const GArray *pages)
{
	struct store *store = state;

	g_array_append_vals(store->sampled_pids, pids->data, pids->len);
	g_array_append_vals(store->pages, pages->data, pages->len);
	g_array_sort(store->pages, pages_compare);
	processes_keep(store);
}

/* Looks at sampled processes once more, for the mappings that had not settled the first time. */
static void store_tick(void *state, u64 now_ns)
{
	struct store *store = state;
	const struct job *oldest;

	processes_keep(store);
	g_array_set_size(store->pages, 0);
	g_array_set_size(store->sampled_pids, 0);
	while ((oldest = g_queue_peek_head(&store->held)) &&
	       oldest->held_since_ns + HOLD_NS < now_ns)
		job_free(g_queue_pop_head(&store->held));
}

static void store_finish(void *state)
{
	store_tick(state, UINT64_MAX);
}

static void store_close(void *state)
{
	struct store *store = state;
	g_autofree char *losses = NULL;

	g_async_queue_push(store->jobs, job_new(&(struct file_id){}, -1));
	g_clear_pointer(&store->thread, g_thread_join);
	if (store->writer.refusal && !store->has_complained)
		notice(store->host->notices,
		       "of some binaries only names and unwind rules are kept: %s",
		       store->writer.refusal->message);
	losses = store_writer_describe_losses(&store->writer);
	if (losses)
		notice(store->host->notices, "%s", losses);

	g_queue_clear_full(&store->held, job_free);
	g_hash_table_unref(store->known);
	table_deinit(&store->wanted_samples);
	g_array_unref(store->pages);
	g_array_unref(store->sampled_pids);
	g_async_queue_unref(store->jobs);
	store_writer_deinit(&store->writer);
	g_free(store);
}

const struct recorder_plugin store_plugin = {
	.open = store_open,
	.start = store_start,
	.tick = store_tick,
	.file_mapped = store_file_mapped,
	.sampled = store_sampled,
	.finish = store_finish,
	.close = store_close,
};
