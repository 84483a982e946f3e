// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/threads/parallel.h"

#define MAX_THREADS 32
/* Its stack and its malloc arena then take only a small part of what `ulimit -v` allows. */
#define ADDRESSES_PER_THREAD GIB

struct jobs {
	u32 count;
	_Atomic u32 next;
	void *context;
	void (*run)(void *context, u32 job);

	/* For pieces of text. */
	void (*spell)(void *context, u32 job, struct buffer *piece);
	FILE *out;
	GMutex lock;
	GCond has_written;
	u32 written;
	int errnum;
};

u32 usable_cpu_count(void)
{
	struct rlimit limit = { RLIM_INFINITY };
	u32 count = CPU_SETSIZE;
	cpu_set_t cpus;

	/* The call fails on a machine with more CPUs than the set holds. */
	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		count = (u32)CPU_COUNT(&cpus);
	getrlimit(RLIMIT_AS, &limit);
	return (u32)MIN(count, 1 + limit.rlim_cur / ADDRESSES_PER_THREAD);
}

static void *jobs_run(void *context)
{
	struct jobs *jobs = context;

	for (u32 job; (job = jobs->next++) < jobs->count;)
		jobs->run(jobs->context, job);
	return NULL;
}

static void *pieces_print(void *context)
{
	struct jobs *jobs = context;
	struct buffer piece = {};

	for (u32 job; (job = jobs->next++) < jobs->count; buffer_clear(&piece)) {
		jobs->spell(jobs->context, job, &piece);
		g_mutex_lock(&jobs->lock);
		while (jobs->written != job)
			g_cond_wait(&jobs->has_written, &jobs->lock);
		if (buffer_size(&piece) && !fwrite(piece.bytes, buffer_size(&piece), 1, jobs->out))
			jobs->errnum = errno;
		jobs->written++;
		g_cond_broadcast(&jobs->has_written);
		g_mutex_unlock(&jobs->lock);
	}
	buffer_deinit(&piece);
	return NULL;
}

static void threads_run(struct jobs *jobs, GThreadFunc work)
{
	u32 most = jobs->count < 2 ? 1 : MIN(usable_cpu_count(), MIN(jobs->count, MAX_THREADS));
	GThread *threads[MAX_THREADS];
	u32 count = 0;

	while (count + 1 < most &&
	       (threads[count] = g_thread_try_new("blip-job", work, jobs, NULL)))
		count++;
	work(jobs);
	while (count)
		g_thread_join(threads[--count]);
}

void parallel_run(u32 count, void (*run)(void *context, u32 job), void *context)
{
	threads_run(&(struct jobs){ count, 0, context, run }, jobs_run);
}

void parallel_print(FILE *out, u32 count,
		    void (*spell)(void *context, u32 job, struct buffer *piece), void *context)
{
	struct jobs jobs = { count, 0, context, .spell = spell, .out = out };

	g_mutex_init(&jobs.lock);
	g_cond_init(&jobs.has_written);
	threads_run(&jobs, pieces_print);
	g_cond_clear(&jobs.has_written);
	g_mutex_clear(&jobs.lock);
	/* As if this thread had written. */
	errno = jobs.errnum ?: errno;
}
