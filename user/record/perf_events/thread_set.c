// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "linux/locked_memory.h"
#include "record/perf_events/thread_set.h"

#define GROWTH_FACTOR 4
#define MAX_RING_SIZE MIB

void thread_set_init(struct thread_set *set, u64 ring_size, u64 file_limit)
{
	*set = (struct thread_set){
		.events = g_ptr_array_new(),
		.rings = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_ring_free, NULL),
		.by_tid = g_hash_table_new(NULL, NULL),
		.epoll_fd = fd_checked(epoll_create1(EPOLL_CLOEXEC)),
		.ring_size = ring_size,
		.file_limit = file_limit,
		.missed = g_hash_table_new(NULL, NULL),
		.late_threads = g_async_queue_new_full(g_free),
	};
}

void thread_set_deinit(struct thread_set *set)
{
	g_hash_table_unref(set->rings);
	g_hash_table_unref(set->by_tid);
	g_hash_table_unref(set->missed);
	g_ptr_array_unref(set->events);
	g_async_queue_unref(set->late_threads);
	close(set->epoll_fd);
}

static int ring_open(struct thread_set *set, u32 pid, u32 tid, u64 size)
{
	struct thread_ring *thread = thread_ring_new(pid, tid, size);
	int errnum = 0;

	pointers_for_each(struct forwarded_event, event, set->events)
		errnum = errnum ?: thread_ring_open(thread, event);
	if (!errnum && (u64)thread_ring_fd(thread) >= set->file_limit)
		errnum = EMFILE;
	/* Adding polls the ring, and perf wakes only the first poll, so do it before enabling. */
	if (!errnum && epoll_ctl(set->epoll_fd, EPOLL_CTL_ADD, thread_ring_fd(thread),
				 &(struct epoll_event){ EPOLLIN, { .ptr = thread } }))
		errnum = errno;
	if (errnum) {
		thread_ring_free(thread);
		return errnum;
	}
	pointers_for_each(struct forwarded_event, event, set->events)
		if (event->is_enabled)
			thread_ring_enable(thread, event, true);
	g_hash_table_add(set->rings, thread);
	g_hash_table_insert(set->by_tid, GUINT_TO_POINTER(tid), thread);
	return 0;
}

static struct thread_ring *ring_of(const struct thread_set *set, u32 tid)
{
	return g_hash_table_lookup(set->by_tid, GUINT_TO_POINTER(tid));
}

int thread_set_add(struct thread_set *set, u32 pid, u32 tid)
{
	return ring_of(set, tid) ? 0 : ring_open(set, pid, tid, set->ring_size);
}

void thread_set_settle(struct thread_set *set)
{
	u64 used = g_hash_table_size(set->rings) * locked_ring_cost(set->ring_size);

	set->growth_left = (MAX(locked_memory_limit(), used) - used) / 2;
}

bool thread_set_add_late(struct thread_set *set, u32 pid, u32 tid, u64 fork_ns)
{
	struct late_thread late = { pid, tid, fork_ns ? fork_ns + 1 : monotonic_ns(), fork_ns };
	struct proc_task task;
	int errnum;

	if (ring_of(set, tid))
		return false;
	/* The record of a fork can be so old that its TID is somebody else's by now. */
	errnum = fork_ns && !proc_read_same_task(pid, tid, fork_ns, &task) ?
			 ESRCH :
			 thread_set_add(set, pid, tid);
	if (errnum && errnum != ESRCH) {
		g_hash_table_add(set->missed, GUINT_TO_POINTER(tid));
		set->missed_errnum = errnum;
	}
	/* EACCES counts as an exit, as the kernel too reports one when a task gains rights. */
	late.has_ended = errnum == ESRCH || errnum == EACCES;
	/* A leader stays listed after its exit. */
	if (errnum && !(late.has_ended && late.was_announced))
		return errnum == ESRCH && pid != tid;
	/* If the thread has exited since, its ring reports that. */
	if (!late.has_ended && !proc_read_task(pid, tid, &late.task))
		return true;
	g_async_queue_push(set->late_threads, g_memdup2(&late, sizeof(late)));
	return true;
}

/* Both rings take records for a moment, so that none falls between them. */
void thread_set_grow(struct thread_set *set, struct thread_ring *thread)
{
	u64 size = MIN(thread->size * GROWTH_FACTOR, MAX_RING_SIZE);

	if (thread->has_ended || size <= thread->size || size - set->ring_size > set->growth_left ||
	    ring_of(set, thread->tid) != thread || ring_open(set, thread->pid, thread->tid, size))
		return;
	set->growth_left -= size - set->ring_size;
	thread->until_ns = ring_of(set, thread->tid)->from_ns = monotonic_ns();
	thread_ring_enable(thread, NULL, false);
	thread->has_ended = true;
}

static void ring_unlist(struct thread_set *set, const struct thread_ring *thread)
{
	if (ring_of(set, thread->tid) == thread)
		g_hash_table_remove(set->by_tid, GUINT_TO_POINTER(thread->tid));
}

void thread_set_rename(struct thread_set *set, struct thread_ring *thread, u32 tid)
{
	ring_unlist(set, thread);
	thread->tid = tid;
	g_hash_table_insert(set->by_tid, GUINT_TO_POINTER(tid), thread);
}

void thread_set_remove(struct thread_set *set, struct thread_ring *thread)
{
	/* Closing is not enough: a child of blip may hold the descriptor until its exec. */
	epoll_ctl(set->epoll_fd, EPOLL_CTL_DEL, thread_ring_fd(thread), NULL);
	set->growth_left += thread->size - set->ring_size;
	ring_unlist(set, thread);
	g_hash_table_remove(set->rings, thread);
}
