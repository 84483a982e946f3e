/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a ring on every thread of a target, within the memory that its user may lock. */
#pragma once

#include "linux/proc.h"
#include "record/perf_events/thread_ring.h"

/* A thread that got its events only after its start, so that what it did first is not known. */
struct late_thread {
	u32 pid;
	u32 tid;
	u64 time_ns;	    /* right after its fork, if that is known */
	bool was_announced; /* by the record of its fork */
	bool has_ended;	    /* before it could be given its events */
	struct proc_task task;
};

struct thread_set {
	GPtrArray *events; /* that a new ring gets; the first follows forks */
	GHashTable *rings; /* owns them; a thread has two while its ring is replaced */
	GHashTable *by_tid;
	int epoll_fd; /* gives the rings with news */
	u64 ring_size;
	u64 file_limit;		   /* higher descriptors are for the rest of blip */
	u64 growth_left;	   /* in bytes */
	GHashTable *missed;	   /* the TIDs that could not be given a ring */
	int missed_errnum;	   /* the last reason */
	GAsyncQueue *late_threads; /* may be read by any thread */
};

void thread_set_init(struct thread_set *set, u64 ring_size, u64 file_limit);
void thread_set_deinit(struct thread_set *set);

/* 0 or an errno. A thread that has a ring keeps it. */
int thread_set_add(struct thread_set *set, u32 pid, u32 tid);
/* Sets aside half of the memory that is left for thread_set_grow(), and half for new threads. */
void thread_set_settle(struct thread_set *set);
/*
 * thread_set_add() after the start; @fork_ns is 0 if the fork was not seen. Returns whether the
 * thread is new, and so may have started others unseen.
 */
bool thread_set_add_late(struct thread_set *set, u32 pid, u32 tid, u64 fork_ns);
/* Gives the thread a new, larger ring if there is room. @thread then ends, with records to read. */
void thread_set_grow(struct thread_set *set, struct thread_ring *thread);
/* An exec gives a thread its leader's TID. */
void thread_set_rename(struct thread_set *set, struct thread_ring *thread, u32 tid);
void thread_set_remove(struct thread_set *set, struct thread_ring *thread);
