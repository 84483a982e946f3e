/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the perf events of one thread, whichever CPU it is on, with one ring for them all. */
#pragma once

#include "record/perf_events/forwarded_event.h"

struct thread_ring {
	u32 pid;
	u32 tid;
	u64 size;
	struct perf_ring ring;
	GArray *fds; /* the first owns the ring */

	/* Records outside this span are left to the thread's previous or next ring. */
	u64 from_ns;
	u64 until_ns;
	u32 cpu;	/* of its last record */
	u64 unread_ns;	/* the time of the first record of this round */
	bool has_lost;	/* as the kernel has said in this round */
	bool is_ready;	/* it is listed for the next round */
	bool has_ended; /* nothing more will be written */
};

struct thread_ring *thread_ring_new(u32 pid, u32 tid, u64 size);
void thread_ring_free(struct thread_ring *thread);

/* Opens @event on the thread, disabled, unless it is open. 0 or an errno; EPERM for memory. */
int thread_ring_open(struct thread_ring *thread, struct forwarded_event *event);
void thread_ring_close(struct thread_ring *thread, const struct forwarded_event *event);
/* Readable after each record, and hung up after the thread's exit. */
int thread_ring_fd(const struct thread_ring *thread);

/* In these two, an @event of NULL is all of them. */
void thread_ring_enable(struct thread_ring *thread, const struct forwarded_event *event,
			bool enable);
/* Adds to the event what was counted and lost since the last call. */
void thread_ring_account(struct thread_ring *thread, const struct forwarded_event *event,
			 u64 now_ns);

/* The event that wrote @record, or NULL if that is closed or the record is another ring's. */
struct forwarded_event *thread_ring_event(const struct thread_ring *thread,
					  const struct perf_event_header *record);
