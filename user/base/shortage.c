// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/remedy.h"
#include "base/shortage.h"

/* Global, since the limits are the whole process's. EAGAIN stands for a lack of threads. */
static _Atomic int first_errnum;
static _Atomic shortage_handler current_handler;
static void (*_Atomic current_undo)(void *context);
static void *undo_context;

static void shortage_keep(int errnum)
{
	shortage_handler handler = current_handler;
	int none = 0;

	atomic_compare_exchange_strong(&first_errnum, &none, errnum);
	if (handler)
		handler();
}

void shortage_note(int errnum)
{
	if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
		shortage_keep(errnum);
}

void shortage_note_threads(void)
{
	shortage_keep(EAGAIN);
}

int fd_checked(int fd)
{
	if (fd < 0)
		shortage_note(errno);
	return fd;
}

pid_t process_fork(void)
{
	pid_t pid = fork();

	if (pid < 0 && errno == EAGAIN)
		shortage_note_threads();
	else if (pid < 0)
		shortage_note(errno);
	return pid;
}

GThread *thread_start(const char *name, GThreadFunc run, void *context)
{
	GThread *thread = g_thread_try_new(name, run, context, NULL);

	if (!thread)
		shortage_note_threads();
	return thread;
}

GThreadPool *thread_start_for_jobs(GFunc run, void *context)
{
	g_autoptr(GError) error = NULL;
	GThreadPool *pool = g_thread_pool_new(run, context, 1, TRUE, &error);

	if (!error)
		return pool;
	if (pool)
		g_thread_pool_free(pool, TRUE, FALSE);
	shortage_note_threads();
	return NULL;
}

bool shortage_has_occurred(void)
{
	return first_errnum;
}

static bool is_limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

bool shortage_check(GError **error)
{
	int errnum = first_errnum;
	struct remedy addresses, data;

	if (!errnum)
		return true;
	addresses = (struct remedy){ "raise ulimit -v", is_limited(RLIMIT_AS) };
	data = (struct remedy){ "raise ulimit -d", is_limited(RLIMIT_DATA) };
	g_clear_error(error);
	if (errnum == EMFILE)
		return fail_advising(error, REMEDIES({ "raise ulimit -n", true }),
				     "too many open files");
	if (errnum == ENFILE)
		return fail_advising(error, REMEDIES({ "raise fs.file-max", true }),
				     "too many open files in the system");
	if (errnum == ENOMEM)
		return fail_advising(error, REMEDIES(addresses, data, { "free some", true }),
				     "out of memory");
	/*
	 * A thread also needs address space for its stack, so the memory limits may be the cause.
	 */
	return fail_advising(error,
			     REMEDIES(addresses, data,
				      { "raise ulimit -u", getuid() && is_limited(RLIMIT_NPROC) },
				      { "raise the cgroup's pids.max", true }),
			     "cannot start a thread or a process");
}

shortage_handler shortage_set_handler(shortage_handler handler)
{
	first_errnum = 0;
	return atomic_exchange(&current_handler, handler);
}

void shortage_set_undo(void (*undo)(void *context), void *context)
{
	undo_context = context;
	current_undo = undo;
}

void shortage_undo(void)
{
	void (*undo)(void *context) = current_undo;

	if (undo)
		undo(undo_context);
}
