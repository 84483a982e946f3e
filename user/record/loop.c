// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <liburing.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/loop.h"

#define RING_ENTRIES 128
#define THREAD_PATIENCE_NS (100 * NS_PER_MS)
/* Interrupts the writer thread. It is ignored by default, and blip has no other use for it. */
#define INTERRUPTING_SIGNAL SIGURG

/* The user data of a request that is not a watch's. */
enum {
	REQUEST_WRITE = 1,
	REQUEST_CANCEL
};

struct watch {
	int fd; /* -1 once unwatched; the kernel may still hold the request */
	bool is_armed;
	void (*ready)(void *context);
	void *context;
};

struct loop {
	struct io_uring ring;
	int refusal;
	GPtrArray *watches;
	const struct loop_write *write;
	bool is_interrupted; /* loop_interrupt_write() was called for @write */

	/* Without io_uring. */
	GThreadPool *writer;
	_Atomic pid_t writer_tid;
	int written_fd;
	_Atomic ssize_t write_result;
};

static void write_finish(struct loop *loop, ssize_t result)
{
	const struct loop_write *write = g_steal_pointer(&loop->write);

	if (loop->is_interrupted && result == -ECANCELED)
		result = -EINTR;
	loop->is_interrupted = false;
	write->done(write->context, result);
}

static void writer_run(void *job, void *context)
{
	const struct loop_write *write = job;
	struct loop *loop = context;
	sigset_t interrupting;
	ssize_t result;

	sigemptyset(&interrupting);
	sigaddset(&interrupting, INTERRUPTING_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &interrupting, NULL);
	loop->writer_tid = gettid();
	result = pwritev2(write->fd, write->vectors, (int)write->vector_count, write->offset, 0);
	loop->write_result = result < 0 ? -errno : result;
	eventfd_write(loop->written_fd, 1);
}

static void writer_collect(void *context)
{
	struct loop *loop = context;
	eventfd_t count;

	if (!eventfd_read(loop->written_fd, &count))
		write_finish(loop, loop->write_result);
}

static bool writer_start(struct loop *loop)
{
	auto_close int fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

	loop->writer = fd < 0 ? NULL : thread_start_for_jobs(writer_run, loop);
	if (loop->writer)
		loop->written_fd = g_steal_fd(&fd);
	return loop->writer;
}

struct loop *loop_new(void)
{
	g_autofree struct loop *loop = g_new0(struct loop, 1);

	loop->refusal = -io_uring_queue_init(RING_ENTRIES, &loop->ring, 0);
	if (loop->refusal && !writer_start(loop))
		return NULL;
	loop->watches = g_ptr_array_new_with_free_func(g_free);
	if (loop->refusal)
		loop_watch(loop, loop->written_fd, writer_collect, loop);
	return g_steal_pointer(&loop);
}

int loop_refusal(const struct loop *loop)
{
	return loop->refusal;
}

static struct io_uring_sqe *request_new(struct loop *loop)
{
	struct io_uring_sqe *request;

	while (!(request = io_uring_get_sqe(&loop->ring)))
		io_uring_submit(&loop->ring);
	return request;
}

void loop_watch(struct loop *loop, int fd, void (*ready)(void *context), void *context)
{
	struct watch watch = { .fd = fd, .ready = ready, .context = context };

	g_ptr_array_add(loop->watches, g_memdup2(&watch, sizeof(watch)));
}

static void request_cancel(struct loop *loop, void *user_data)
{
	struct io_uring_sqe *request = request_new(loop);

	io_uring_prep_cancel(request, user_data, 0);
	request->user_data = REQUEST_CANCEL;
}

static void watch_cancel(struct loop *loop, struct watch *watch)
{
	watch->fd = -1;
	if (watch->is_armed)
		request_cancel(loop, watch);
}

void loop_unwatch(struct loop *loop, int fd)
{
	pointers_for_each(struct watch, watch, loop->watches)
		if (watch->fd == fd)
			watch_cancel(loop, watch);
}

static struct timespec timespec_from_ns(u64 ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

static void timer_ready(void *context)
{
	const struct loop_timer *timer = context;
	u64 expirations;

	if (read(timer->fd, &expirations, sizeof(expirations)) > 0)
		timer->expired(timer->context);
}

bool loop_timer_init(struct loop_timer *timer, struct loop *loop, void (*expired)(void *context),
		     void *context, GError **error)
{
	int fd = fd_checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));

	if (fd < 0)
		return fail_errno(error, errno, "cannot make a timer");
	*timer = (struct loop_timer){ loop, expired, context, fd };
	loop_watch(loop, fd, timer_ready, timer);
	return true;
}

void loop_timer_deinit(struct loop_timer *timer)
{
	loop_unwatch(timer->loop, timer->fd);
	close(timer->fd);
}

void loop_timer_set(struct loop_timer *timer, u64 period_ns)
{
	struct timespec period = timespec_from_ns(period_ns);

	if (period_ns != timer->period_ns)
		timerfd_settime(timer->fd, 0, &(struct itimerspec){ period, period }, NULL);
	timer->period_ns = period_ns;
}

static void write_submit(struct loop *loop, const struct loop_write *write)
{
	struct io_uring_sqe *request = request_new(loop);

	io_uring_prep_writev(request, write->fd, write->vectors, write->vector_count,
			     (u64)write->offset);
	request->user_data = REQUEST_WRITE;
	/* Some file systems would otherwise begin the write on this thread, and may sleep. */
	io_uring_sqe_set_flags(request, IOSQE_ASYNC);
	io_uring_submit(&loop->ring);
}

static void *nothing_run(void *context)
{
	return NULL;
}

static bool can_start_thread(void)
{
	GThread *thread = thread_start("blip-probe", nothing_run, NULL);

	if (thread)
		g_thread_join(thread);
	return thread;
}

/*
 * An empty write makes the kernel start its thread, which then stays. A kernel that cannot start
 * one cancels the write, or in older versions tries again for ever.
 */
bool loop_prepare_writing(struct loop *loop, int fd)
{
	struct __kernel_timespec patience = { .tv_nsec = THREAD_PATIENCE_NS };
	struct io_uring_cqe *completion;
	bool is_cancelled;

	if (loop->refusal)
		return true;
	write_submit(loop, &(struct loop_write){ .fd = fd, .offset = -1 });
	while (io_uring_wait_cqe_timeout(&loop->ring, &completion, &patience)) {
		if (!can_start_thread())
			return false;
		io_uring_submit(&loop->ring);
	}
	is_cancelled = completion->res == -ECANCELED;
	io_uring_cqe_seen(&loop->ring, completion);
	if (is_cancelled)
		shortage_note_threads();
	return !is_cancelled;
}

void loop_write(struct loop *loop, const struct loop_write *write)
{
	loop->write = write;
	if (loop->refusal)
		g_thread_pool_push(loop->writer, (void *)write, NULL);
	else
		write_submit(loop, write);
}

bool loop_is_writing(const struct loop *loop)
{
	return loop->write;
}

static void interruption_take(int number)
{
}

void loop_interrupt_write(struct loop *loop)
{
	loop->is_interrupted = true;
	if (!loop->refusal) {
		request_cancel(loop, GSIZE_TO_POINTER(REQUEST_WRITE));
	} else if (loop->writer_tid) {
		sigaction(INTERRUPTING_SIGNAL,
			  &(struct sigaction){ .sa_handler = interruption_take }, NULL);
		tgkill(getpid(), loop->writer_tid, INTERRUPTING_SIGNAL);
	}
}

/* Polls are one-shot, so that the next poll sees what a handler has left unread. */
static void watches_arm(struct loop *loop)
{
	pointers_for_each(struct watch, watch, loop->watches) {
		struct io_uring_sqe *request;

		if (watch->is_armed || watch->fd < 0)
			continue;
		request = request_new(loop);
		io_uring_prep_poll_add(request, watch->fd, POLLIN);
		io_uring_sqe_set_data(request, watch);
		watch->is_armed = true;
	}
}

static void watches_sweep(struct loop *loop)
{
	for (guint i = loop->watches->len; i--;) {
		const struct watch *watch = loop->watches->pdata[i];

		if (watch->fd < 0 && !watch->is_armed)
			g_ptr_array_remove_index(loop->watches, i);
	}
}

static void completion_handle(struct loop *loop, const struct io_uring_cqe *completion)
{
	struct watch *watch = io_uring_cqe_get_data(completion);

	if (completion->user_data == REQUEST_WRITE) {
		write_finish(loop, completion->res);
	} else if (completion->user_data != REQUEST_CANCEL) {
		watch->is_armed = false;
		if (watch->fd >= 0)
			watch->ready(watch->context);
	}
}

static void uring_turn(struct loop *loop, const struct timespec *timeout)
{
	struct __kernel_timespec limit = { timeout ? timeout->tv_sec : 0,
					   timeout ? timeout->tv_nsec : 0 };
	struct io_uring_cqe *next;

	watches_arm(loop);
	/* liburing 2.1 has no call that submits and waits with a limit. */
	io_uring_submit_and_wait(&loop->ring, !timeout);
	if (timeout)
		io_uring_wait_cqe_timeout(&loop->ring, &next, &limit);
	while (!io_uring_peek_cqe(&loop->ring, &next)) {
		struct io_uring_cqe completion = *next;

		io_uring_cqe_seen(&loop->ring, next);
		completion_handle(loop, &completion);
	}
}

static void poll_turn(struct loop *loop, const struct timespec *timeout)
{
	guint count = loop->watches->len;
	g_autofree struct pollfd *polls = g_new0(struct pollfd, count);

	for (guint i = 0; i < count; i++) {
		const struct watch *watch = loop->watches->pdata[i];

		polls[i] = (struct pollfd){ .fd = watch->fd, .events = POLLIN };
	}
	ppoll(polls, count, timeout, NULL);
	for (guint i = 0; i < count; i++) {
		const struct watch *watch = loop->watches->pdata[i];

		if (polls[i].revents && watch->fd >= 0)
			watch->ready(watch->context);
	}
}

void loop_turn(struct loop *loop, u64 deadline_ns)
{
	u64 left_ns = deadline_ns - MIN(deadline_ns, monotonic_ns());
	struct timespec left = timespec_from_ns(left_ns);
	const struct timespec *timeout = deadline_ns == UINT64_MAX ? NULL : &left;

	if (loop->refusal)
		poll_turn(loop, timeout);
	else
		uring_turn(loop, timeout);
	watches_sweep(loop);
}

void loop_free(struct loop *loop)
{
	/* Cancel the polls: io_uring is torn down lazily, and they would keep the module busy. */
	pointers_for_each(struct watch, watch, loop->watches)
		if (watch->ready != writer_collect)
			watch_cancel(loop, watch);
	for (watches_sweep(loop); loop->write || (!loop->refusal && loop->watches->len);)
		loop_turn(loop, UINT64_MAX);

	if (loop->refusal) {
		g_thread_pool_free(loop->writer, FALSE, TRUE);
		close(loop->written_fd);
	} else {
		io_uring_queue_exit(&loop->ring);
	}
	g_ptr_array_unref(loop->watches);
	g_free(loop);
}
