// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_lane.h"

#include <sys/eventfd.h>

#include "base/file.h"
#include "base/shortage.h"
#include "base/table.h"
#include "linux/priority.h"
#include "record/rules/finder_link.h"
#include "record/rules/saved_rules.h"

#define MAX_SIZE (32 * MIB)
#define MAX_FILES 4096
#define MAX_PENDING 8192

/* The finder's CPU time that one file may take. Without credit, it is left to the reader. */
#define FULL_CREDIT_NS ((s64)(10 * NS_PER_S))
#define CREDIT_PER_ANSWER_NS ((s64)NS_PER_MS)
#define FAILURE_COST_NS (FULL_CREDIT_NS / 2)

struct lane_file {
	struct record_mapping mapping; /* the latest */
	GBytes *code;		       /* of generated code, which has no file */
	u32 register_set;
	u32 references;
	u32 generation;
	struct rule_set *set; /* NULL until the thread has looked for a saved one */
	GArray *pending;      /* questions */
	struct table asked;   /* has those, and some that have been answered */
	s64 credit_ns;
	u64 stamp;     /* of the file that the answers are from; 0 before the first */
	bool is_mixed; /* they are from files that differ, and are not to be saved */
	bool is_lost;  /* @mapping does not lead to it */
	bool is_queued;
};

struct rule_lane {
	enum finder_kind kind;
	const struct notices *notices;
	GThread *thread;
	int wake_fd;
	_Atomic bool is_stopping;
	_Atomic u32 generation;

	/* The thread's. */
	struct finder_link link;
	struct saved_rules saved;
	struct finder_job job;
	size_t size;
	bool has_told;

	pthread_mutex_t lock; /* for the rest, and the files */
	GHashTable *files;    /* by identity */
	GQueue queue;	      /* those with pending questions */
	GPtrArray *waiters;
};

static void file_free(struct lane_file *file)
{
	g_clear_pointer(&file->set, rule_set_free);
	g_clear_pointer(&file->code, g_bytes_unref);
	g_array_unref(file->pending);
	table_deinit(&file->asked);
	g_free((char *)file->mapping.path);
	g_free(file);
}

static void file_unref(void *pointer)
{
	struct lane_file *file = pointer;

	if (!--file->references)
		file_free(file);
}

struct lane_file *rule_lane_file(struct rule_lane *lane, const struct record_mapping *mapping)
{
	struct lane_file *file;

	pthread_mutex_lock(&lane->lock);
	file = g_hash_table_lookup(lane->files, &mapping->id);
	if (!file) {
		file = g_new(struct lane_file, 1);
		*file = (struct lane_file){ .mapping.id = mapping->id,
					    .references = 1,
					    .generation = lane->generation,
					    .pending = g_array_new(FALSE, FALSE, sizeof(u64)),
					    .credit_ns = FULL_CREDIT_NS };
		g_hash_table_insert(lane->files, &file->mapping.id, file);
	}
	g_free((char *)file->mapping.path);
	file->mapping = *mapping;
	file->mapping.path = g_strdup(mapping->path);
	file->is_lost = false;
	file->references++;
	pthread_mutex_unlock(&lane->lock);
	return file;
}

struct lane_file *rule_lane_code(struct rule_lane *lane, const struct file_id *id, GBytes *code,
				 enum register_set register_set)
{
	struct lane_file *file = rule_lane_file(
		lane, &(struct record_mapping){ .path = "generated code", .id = *id });

	pthread_mutex_lock(&lane->lock);
	file->code = file->code ?: g_bytes_ref(code);
	file->register_set = register_set;
	pthread_mutex_unlock(&lane->lock);
	return file;
}

void rule_lane_release(struct rule_lane *lane, struct lane_file *file)
{
	bool is_last;

	pthread_mutex_lock(&lane->lock);
	is_last = !--file->references;
	pthread_mutex_unlock(&lane->lock);
	if (is_last)
		file_free(file);
}

static void question_add(struct rule_lane *lane, struct lane_file *file, u64 question)
{
	/* With too many, the asker is woken by the others' answers, and asks again. */
	if (file->pending->len < MAX_PENDING && !table_get(&file->asked, question)) {
		table_put(&file->asked, question, true);
		g_array_append_val(file->pending, question);
	}
	if (!file->is_queued) {
		file->is_queued = true;
		file->references++;
		g_queue_push_tail(&lane->queue, file);
	}
}

static bool is_given_up(const struct lane_file *file)
{
	return file->is_lost || file->credit_ns <= 0;
}

const struct rule_answer *rule_lane_find(struct rule_lane *lane, struct lane_file *file,
					 u64 question, struct lane_waiter *waiter)
{
	const struct rule_answer *answer;

	pthread_mutex_lock(&lane->lock);
	answer = file->set ? rule_set_find(file->set, question) : NULL;
	if (!answer && (is_given_up(file) || question >> QUESTION_BITS)) {
		answer = &answer_none;
	} else if (!answer) {
		answer = &answer_pending;
		question_add(lane, file, question);
		if (!waiter->is_listed[lane->kind])
			g_ptr_array_add(lane->waiters, waiter);
		waiter->is_listed[lane->kind] = true;
	}
	pthread_mutex_unlock(&lane->lock);
	return answer;
}

void rule_lane_wake(struct rule_lane *lane)
{
	eventfd_write(lane->wake_fd, 1);
}

void rule_lane_unlist(struct rule_lane *lane, struct lane_waiter *waiter)
{
	pthread_mutex_lock(&lane->lock);
	g_ptr_array_remove_fast(lane->waiters, waiter);
	pthread_mutex_unlock(&lane->lock);
}

u32 rule_lane_generation(const struct rule_lane *lane)
{
	return lane->generation;
}

/* The thread's functions are called with the lock, and give it up while they wait. */

static void waiters_wake(struct rule_lane *lane)
{
	for (guint i = 0; i < lane->waiters->len; i++) {
		struct lane_waiter *waiter = lane->waiters->pdata[i];

		waiter->is_listed[lane->kind] = false;
		waiter->has_news = true;
		if (waiter->is_eager)
			eventfd_write(waiter->fd, 1);
	}
	g_ptr_array_set_size(lane->waiters, 0);
}

static void set_load(struct rule_lane *lane, struct lane_file *file)
{
	g_autofree char *path = g_strdup(file->mapping.path);
	struct record_mapping mapping = file->mapping;
	struct rule_set *set;

	if (file->code) {
		file->set = rule_set_new((struct cursor){});
		lane->size += g_bytes_get_size(file->code);
		return;
	}
	mapping.path = path;
	pthread_mutex_unlock(&lane->lock);
	set = saved_rules_load(&lane->saved, &mapping, &file->stamp);
	pthread_mutex_lock(&lane->lock);
	file->set = set;
}

static void answered_drop(struct lane_file *file)
{
	guint kept = 0;

	array_for_each(const u64, question, file->pending)
		if (!rule_set_find(file->set, *question))
			g_array_index(file->pending, u64, kept++) = *question;
	g_array_set_size(file->pending, kept);
}

/* Returns how many of the job's questions it has valid answers for. */
static guint answers_add(struct lane_file *file, struct finder_job *job)
{
	guint count = 0;

	file->is_mixed |= file->stamp && file->stamp != job->stamp;
	file->stamp = job->stamp;
	for (; count < job->count && cursor_left(&job->answers); count++) {
		struct answer_row row = answer_take_row(&job->answers);

		if (!rule_set_add(file->set, job->request.questions[count], row,
				  answer_take(&job->answers)))
			break;
	}
	g_array_remove_range(file->pending, 0, count);
	return count;
}

static void refusal_tell(struct rule_lane *lane, const char *path)
{
	if (lane->has_told || lane->is_stopping)
		return;
	lane->has_told = true;
	pthread_mutex_unlock(&lane->lock);
	notice(lane->notices,
	       "the unwind rules of %s cannot be read within the limits of time and memory, so stacks through it are left for the report to unwind",
	       path);
	pthread_mutex_lock(&lane->lock);
}

static void finder_consult(struct rule_lane *lane, struct lane_file *file)
{
	g_autofree char *path = g_strdup(file->mapping.path);
	struct finder_job *job = &lane->job;
	enum finder_result result;
	guint count;

	job->mapping = file->mapping;
	job->mapping.path = path;
	job->code = file->code;
	job->request.register_set = file->register_set;
	job->credit_ns = file->credit_ns;
	job->count = MIN(file->pending->len, FINDER_MAX_QUESTIONS);
	memcpy(job->request.questions, file->pending->data, job->count * sizeof(u64));
	pthread_mutex_unlock(&lane->lock);
	result = finder_link_ask(&lane->link, job);
	pthread_mutex_lock(&lane->lock);

	count = result == FINDER_ANSWERED ? answers_add(file, job) : 0;
	file->credit_ns = MIN(job->credit_ns + count * CREDIT_PER_ANSWER_NS, FULL_CREDIT_NS);
	file->is_lost = result == FINDER_LACKS_FILE && file->mapping.pid == job->mapping.pid;
	if (!count && result != FINDER_LACKS_FILE) {
		file->credit_ns -= FAILURE_COST_NS;
		pthread_mutex_unlock(&lane->lock);
		finder_link_reset(&lane->link);
		pthread_mutex_lock(&lane->lock);
	}
	if (file->credit_ns <= 0)
		refusal_tell(lane, path);
}

/* Saved sets would fill the memory again at once, so from here on it goes without them. */
static void files_drop(struct rule_lane *lane)
{
	g_hash_table_remove_all(lane->files);
	lane->size = 0;
	lane->generation++;
	pthread_mutex_unlock(&lane->lock);
	saved_rules_close(&lane->saved);
	pthread_mutex_lock(&lane->lock);
}

static void file_serve(struct rule_lane *lane, struct lane_file *file)
{
	size_t old_size = file->set ? rule_set_size(file->set) : 0;

	if (!file->set) {
		set_load(lane, file);
		answered_drop(file);
	}
	if (file->pending->len && !is_given_up(file))
		finder_consult(lane, file);
	lane->size += rule_set_size(file->set) - old_size;
}

static void turn_take(struct rule_lane *lane)
{
	struct lane_file *file = g_queue_pop_head(&lane->queue);
	bool is_current = file->generation == lane->generation;

	if (is_current)
		file_serve(lane, file);
	if (!is_current || is_given_up(file))
		g_array_set_size(file->pending, 0);
	if (!file->pending->len || file->asked.count > 2 * MAX_PENDING) {
		table_deinit(&file->asked);
		file->asked = (struct table){};
	}
	file->is_queued = file->pending->len;
	if (file->is_queued)
		g_queue_push_tail(&lane->queue, file);
	else
		file_unref(file);
	if (lane->size > MAX_SIZE || g_hash_table_size(lane->files) > MAX_FILES)
		files_drop(lane);
}

static void files_save(struct rule_lane *lane)
{
	struct lane_file *file;
	GHashTableIter at;

	g_hash_table_iter_init(&at, lane->files);
	while (g_hash_table_iter_next(&at, NULL, (void **)&file))
		if (file->set && !file->is_mixed && !file->code)
			saved_rules_save(&lane->saved, &file->mapping.id, file->stamp, file->set);
	saved_rules_close(&lane->saved);
}

/* The waiters are woken once for a round of the files, since they try all their samples again. */
static void *lane_run(void *context)
{
	struct rule_lane *lane = context;
	eventfd_t count;

	if (lane->kind != FINDER_STRANGERS)
		priority_raise();
	while (!lane->is_stopping) {
		eventfd_read(lane->wake_fd, &count);
		pthread_mutex_lock(&lane->lock);
		while (lane->queue.length && !lane->is_stopping) {
			for (guint turns = lane->queue.length; turns && !lane->is_stopping; turns--)
				turn_take(lane);
			waiters_wake(lane);
		}
		pthread_mutex_unlock(&lane->lock);
	}
	files_save(lane);
	return NULL;
}

struct rule_lane *rule_lane_new(struct finder_spawner *spawner, enum finder_kind kind,
				const struct account *owner, const struct notices *notices)
{
	struct rule_lane *lane = g_new0(struct rule_lane, 1);

	lane->kind = kind;
	lane->notices = notices;
	lane->wake_fd = -1;
	finder_link_init(&lane->link, spawner, kind);
	saved_rules_init(&lane->saved, owner);
	priority_lock_init(&lane->lock);
	lane->files = g_hash_table_new_full(file_id_hash, file_id_keys_equal, NULL, file_unref);
	lane->waiters = g_ptr_array_new();
	return lane;
}

bool rule_lane_start(struct rule_lane *lane)
{
	lane->wake_fd = fd_checked(eventfd(0, EFD_CLOEXEC));
	if (lane->wake_fd >= 0)
		lane->thread = thread_start("blip-rules", lane_run, lane);
	return lane->thread;
}

void rule_lane_stop(struct rule_lane *lane)
{
	lane->is_stopping = true;
	if (lane->thread)
		rule_lane_wake(lane);
}

void rule_lane_free(struct rule_lane *lane)
{
	if (lane->thread)
		g_thread_join(lane->thread);
	saved_rules_close(&lane->saved);
	finder_link_deinit(&lane->link);
	g_queue_clear_full(&lane->queue, file_unref);
	g_hash_table_unref(lane->files);
	g_ptr_array_unref(lane->waiters);
	pthread_mutex_destroy(&lane->lock);
	fd_close(&lane->wake_fd);
	g_free(lane);
}
