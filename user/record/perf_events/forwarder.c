// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "linux/locked_memory.h"
#include "linux/rights.h"
#include "record/perf_events/forwarder.h"

#define POLL_BATCH 512
/* A rest after a switch record: the forwarder's own wake-up makes one, and would loop for ever. */
#define SWITCH_REST_MS 2
#define MAX_MAPPING_SIZE (PATH_MAX + 256)

struct waiting_record {
	u64 time_ns;
	struct thread_ring *thread;
	u64 position;
};

struct forwarder {
	struct target target;
	GThread *thread;
	int order_fd; /* an eventfd that asks for a round */
	_Atomic bool is_stopping;
	_Atomic bool needs_survey;

	GMutex turnstile; /* held while waiting for @lock, so no thread can hog @lock */
	GMutex lock;	  /* for the rest */
	GCond round_done;
	struct thread_set set;
	GPtrArray *ready;    /* of struct thread_ring */
	GArray *records;     /* of struct waiting_record */
	_Atomic u64 done_ns; /* all that is older has been forwarded */
	u64 awaited_ns;
	bool has_met_switch; /* in this round */
};

static void lock_take(struct forwarder *self)
{
	g_mutex_lock(&self->turnstile);
	g_mutex_lock(&self->lock);
	g_mutex_unlock(&self->turnstile);
}

static void records_gather(struct forwarder *self, struct thread_ring *thread, u64 until_ns)
{
	struct perf_ring *ring = &thread->ring;
	u64 start = ring->tail;

	for (perf_ring_refresh(ring); ring->tail < ring->head;) {
		struct waiting_record record = { .thread = thread, .position = ring->tail };

		record.time_ns = forwarded_ids(perf_ring_next(ring))->time_ns;
		if (record.time_ns > until_ns) {
			ring->tail = record.position;
			break;
		}
		if (record.position == start)
			thread->unread_ns = record.time_ns;
		g_array_append_val(self->records, record);
	}
}

static int record_compare(const void *a, const void *b)
{
	return COMPARE(((const struct waiting_record *)a)->time_ns,
		       ((const struct waiting_record *)b)->time_ns);
}

static void task_follow(struct forwarder *self, struct thread_ring *thread,
			const struct perf_event_header *header)
{
	struct record record = perf_sideband_parse(perf_record_of(header), 0).record;
	const struct record_task *task = &record.task;

	if (record.type == RECORD_EXEC && thread->tid != thread->pid)
		thread_set_rename(&self->set, thread, thread->pid);
	if (record.type != RECORD_FORK ||
	    (task->pid != task->parent_pid && !self->target.follows_children))
		return;
	thread_set_add_late(&self->set, task->pid, task->tid, forwarded_ids(header)->time_ns);
	/* The new thread may have started others before it had its events. */
	self->needs_survey = true;
}

static void record_forward(struct forwarder *self, const struct waiting_record *record)
{
	struct thread_ring *thread = record->thread;
	const struct perf_event_header *header = perf_ring_at(&thread->ring, record->position);
	struct forwarded_event *event = thread_ring_event(thread, header);

	/* The record does not say which events have lost how much. */
	thread->has_lost |= header->type == PERF_RECORD_LOST;
	if (!event || header->type == PERF_RECORD_LOST)
		return;
	self->has_met_switch |= header->type == PERF_RECORD_SWITCH;
	if (event == self->set.events->pdata[0])
		task_follow(self, thread, header);
	thread->cpu = forwarded_event_put(event, header);
}

/* Returns how full the ring has been. */
static u64 space_release(struct forwarder *self, struct thread_ring *thread, u64 until_ns)
{
	const struct forwarded_event *first = self->set.events->pdata[0];
	u64 fill = perf_ring_release(&thread->ring);
	u64 lost = first->counts.lost;

	/* If a mapping may not have fitted, read the losses now; lost samples can wait. */
	if (thread->has_ended || thread->has_lost ||
	    fill + MIN(MAX_MAPPING_SIZE, thread->size / 2) > thread->size)
		thread_ring_account(thread, NULL, until_ns);
	thread->has_lost = false;
	if (first->counts.lost > lost)
		self->needs_survey = true;
	return fill;
}

static void records_forward(struct forwarder *self, u64 until_ns)
{
	pointers_for_each(struct thread_ring, thread, self->ready)
		records_gather(self, thread, until_ns);
	g_array_sort(self->records, record_compare);
	array_for_each(const struct waiting_record, record, self->records)
		record_forward(self, record);
	g_array_set_size(self->records, 0);
}

/* Forwards all up to @until_ns. Only here do rings go away, so epoll's pointers stay good. */
static void round_run(struct forwarder *self, u64 until_ns)
{
	records_forward(self, until_ns);
	for (guint i = self->ready->len; i--;) {
		struct thread_ring *thread = self->ready->pdata[i];
		u64 fill = space_release(self, thread, until_ns);

		if (thread->ring.tail == thread->ring.head && thread->has_ended) {
			g_ptr_array_remove_index_fast(self->ready, i);
			thread_set_remove(&self->set, thread);
			continue;
		}
		if (fill > thread->size / 2)
			thread_set_grow(&self->set, thread);
		thread->is_ready = thread->has_ended || thread->ring.tail != thread->ring.head;
		if (!thread->is_ready)
			g_ptr_array_remove_index_fast(self->ready, i);
	}
	self->done_ns = until_ns;
	g_cond_broadcast(&self->round_done);
}

static void news_take(struct forwarder *self, const struct epoll_event *news, int count)
{
	eventfd_t orders;

	for (int i = 0; i < count; i++) {
		struct thread_ring *thread = news[i].data.ptr;

		if (!thread) {
			eventfd_read(self->order_fd, &orders);
			continue;
		}
		if (!thread->is_ready)
			g_ptr_array_add(self->ready, thread);
		thread->is_ready = true;
		if (!(news[i].events & EPOLLHUP))
			continue;
		thread->has_ended = true;
		fd_checked(
			epoll_ctl(self->set.epoll_fd, EPOLL_CTL_DEL, thread_ring_fd(thread), NULL));
	}
}

static void *forwarder_run(void *context)
{
	struct forwarder *self = context;
	struct epoll_event news[POLL_BATCH];

	for (int timeout = -1; !self->is_stopping;) {
		int count = epoll_wait(self->set.epoll_fd, news, POLL_BATCH, timeout);
		guint polls_left;
		u64 until_ns;
		bool rests;

		lock_take(self);
		news_take(self, news, count);
		/* The polls that follow find every ring that was written before this time. */
		until_ns = monotonic_ns();
		polls_left = g_hash_table_size(self->set.rings) / POLL_BATCH + 2;
		do {
			count = epoll_wait(self->set.epoll_fd, news, POLL_BATCH, 0);
			news_take(self, news, count);
		} while (count == POLL_BATCH && --polls_left);
		round_run(self, until_ns);
		timeout = self->ready->len || self->awaited_ns > until_ns ? 0 : -1;
		rests = self->has_met_switch && self->awaited_ns <= until_ns;
		self->has_met_switch = false;
		g_mutex_unlock(&self->lock);
		if (rests)
			poll(&(struct pollfd){ self->order_fd, POLLIN }, 1, SWITCH_REST_MS);
	}
	return NULL;
}

struct forwarder *forwarder_new(const struct target *target, u64 ring_size, u64 file_limit)
{
	struct forwarder *self = g_new0(struct forwarder, 1);

	self->target = *target;
	self->target.forwarder = self;
	self->order_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	self->ready = g_ptr_array_new();
	self->records = g_array_new(FALSE, FALSE, sizeof(struct waiting_record));
	g_mutex_init(&self->turnstile);
	g_mutex_init(&self->lock);
	g_cond_init(&self->round_done);
	thread_set_init(&self->set, ring_size, file_limit);
	fd_checked(epoll_ctl(self->set.epoll_fd, EPOLL_CTL_ADD, self->order_fd,
			     &(struct epoll_event){ .events = EPOLLIN }));
	return self;
}

static void forwarder_stop(struct forwarder *self)
{
	self->is_stopping = true;
	eventfd_write(self->order_fd, 1);
	g_clear_pointer(&self->thread, g_thread_join);
	g_ptr_array_set_size(self->ready, 0);
	g_hash_table_remove_all(self->set.by_tid);
	g_hash_table_remove_all(self->set.rings);
}

void forwarder_free(struct forwarder *self)
{
	thread_set_deinit(&self->set);
	g_cond_clear(&self->round_done);
	g_mutex_clear(&self->lock);
	g_mutex_clear(&self->turnstile);
	g_array_unref(self->records);
	g_ptr_array_unref(self->ready);
	close(self->order_fd);
	g_free(self);
}

u64 forwarder_ring_size(const struct forwarder *self)
{
	return self->set.ring_size;
}

/* Visits each thread until one gives an errno. The lock is let go in between, for forwarding. */
static int threads_visit(struct forwarded_event *event,
			 int (*visit)(struct thread_ring *thread, struct forwarded_event *event))
{
	struct forwarder *self = event->forwarder;
	g_autofree void **threads = NULL;
	int errnum = 0;
	guint count;

	lock_take(self);
	threads = g_hash_table_get_keys_as_array(self->set.rings, &count);
	for (guint i = 0; i < count && !errnum; i++) {
		g_mutex_unlock(&self->lock);
		lock_take(self);
		if (g_hash_table_contains(self->set.rings, threads[i]))
			errnum = visit(threads[i], event);
	}
	g_mutex_unlock(&self->lock);
	return errnum;
}

static int thread_enable(struct thread_ring *thread, struct forwarded_event *event)
{
	thread_ring_enable(thread, event, event->is_enabled && !thread->has_ended);
	return 0;
}

static int thread_open(struct thread_ring *thread, struct forwarded_event *event)
{
	int errnum = thread->has_ended ? 0 : thread_ring_open(thread, event);

	if (!errnum && event->is_enabled)
		thread_enable(thread, event);
	return errnum == ESRCH ? 0 : errnum;
}

static int thread_close(struct thread_ring *thread, struct forwarded_event *event)
{
	thread_ring_close(thread, event);
	return 0;
}

static int thread_account(struct thread_ring *thread, struct forwarded_event *event)
{
	thread_ring_account(thread, event, event->forwarder->done_ns);
	return 0;
}

/* Gives a ring to each thread of @pids that has none. Returns 0 or an errno. */
static int threads_add(struct forwarder *self, const GArray *pids, bool are_late)
{
	int errnum = 0;

	array_for_each(const u32, pid, pids) {
		g_autoptr(GArray) tids = proc_list_threads(*pid);

		array_for_each(const u32, tid, tids) {
			lock_take(self);
			if (!are_late)
				errnum = thread_set_add(&self->set, *pid, *tid);
			else if (thread_set_add_late(&self->set, *pid, *tid, 0))
				self->needs_survey = true;
			g_mutex_unlock(&self->lock);
			if (errnum && errnum != ESRCH)
				return errnum;
		}
	}
	return 0;
}

static int forwarder_start(struct forwarder *self)
{
	int errnum;

	/* After a shortage the thread may lack the descriptors through which it is stopped. */
	if (!shortage_has_occurred())
		self->thread = thread_start("blip-forwarder", forwarder_run, self);
	if (!self->thread)
		return EAGAIN;
	errnum = threads_add(self, self->target.pids, false);
	lock_take(self);
	thread_set_settle(&self->set);
	g_mutex_unlock(&self->lock);
	self->needs_survey = true;
	return errnum;
}

bool forwarder_open_event(struct forwarded_event *event, GError **error)
{
	struct forwarder *self = event->forwarder;
	int errnum;

	array_for_each(struct perf_event_attr, attr, event->attrs)
		perf_attr_count_lost(attr, &self->target, 0);
	lock_take(self);
	g_ptr_array_add(self->set.events, event);
	g_mutex_unlock(&self->lock);
	errnum = self->thread ? threads_visit(event, thread_open) : forwarder_start(self);
	if (errnum == EPERM || errnum == ENOMEM)
		return fail_locking(error, g_hash_table_size(self->set.rings), self->set.ring_size);
	return !errnum || fail_perf(error, errnum, &self->target);
}

void forwarder_close_event(struct forwarded_event *event)
{
	struct forwarder *self = event->forwarder;

	if (self->thread && event == self->set.events->pdata[0])
		forwarder_stop(self);
	lock_take(self);
	g_ptr_array_remove(self->set.events, event);
	g_mutex_unlock(&self->lock);
	threads_visit(event, thread_close);
	forwarded_event_free(event);
}

u64 forwarder_done_ns(const struct forwarder *self)
{
	return self->done_ns;
}

void forwarder_await(struct forwarder *self, u64 time_ns)
{
	lock_take(self);
	self->awaited_ns = MAX(self->awaited_ns, time_ns);
	if (self->done_ns < time_ns)
		eventfd_write(self->order_fd, 1);
	while (self->done_ns < time_ns)
		g_cond_wait(&self->round_done, &self->lock);
	g_mutex_unlock(&self->lock);
}

void forwarder_enable_event(struct forwarded_event *event, bool enable)
{
	struct forwarder *self = event->forwarder;

	if (event->is_enabled == enable)
		return;
	lock_take(self);
	event->is_enabled = enable;
	g_mutex_unlock(&self->lock);
	threads_visit(event, thread_enable);
	if (!enable)
		forwarder_await(self, monotonic_ns());
}

struct perf_counts forwarder_count_event(struct forwarded_event *event, u32 cpu)
{
	struct forwarder *self = event->forwarder;
	struct perf_counts counts;

	if (cpu == event->first_cpu)
		threads_visit(event, thread_account);
	lock_take(self);
	counts = forwarded_event_share(event, cpu);
	g_mutex_unlock(&self->lock);
	return counts;
}

static GArray *processes_list(struct forwarder *self)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
	struct target known = self->target;
	GHashTableIter iter;
	void *thread;

	lock_take(self);
	g_hash_table_iter_init(&iter, self->set.rings);
	while (g_hash_table_iter_next(&iter, &thread, NULL)) {
		u32 pid = ((const struct thread_ring *)thread)->pid;

		if (g_hash_table_add(met, GUINT_TO_POINTER(pid)))
			g_array_append_val(pids, pid);
	}
	g_mutex_unlock(&self->lock);
	known.pids = pids;
	return target_list_processes(&known);
}

bool forwarder_needs_survey(const struct forwarder *self)
{
	return self->needs_survey;
}

void forwarder_survey(struct forwarder *self)
{
	g_autoptr(GArray) pids = NULL;

	self->needs_survey = false;
	pids = processes_list(self);
	threads_add(self, pids, true);
}

struct late_thread *forwarder_take_late_thread(struct forwarder *self)
{
	return g_async_queue_try_pop(self->set.late_threads);
}

char *forwarder_describe_missed(struct forwarder *self)
{
	g_autofree char *advice = NULL;
	const char *want;
	guint count;
	int errnum;

	lock_take(self);
	count = g_hash_table_size(self->set.missed);
	errnum = self->set.missed_errnum;
	g_mutex_unlock(&self->lock);
	if (!count)
		return NULL;
	if (errnum == EACCES) {
		want = "permission, as they are set-user-ID or not dumpable";
		advice = rights_advise_sampling(0) ?: g_strdup("give blip CAP_SYS_PTRACE");
	} else if (errnum == EMFILE) {
		want = "open files";
		advice = g_strdup("raise the hard ulimit -n");
	} else {
		want = "locked memory";
		advice = locked_memory_advice(0);
	}
	return g_strdup_printf("%u of the new threads went unsampled for want of %s; %s", count,
			       want, advice);
}
