/* SPDX-License-Identifier: GPL-2.0-only */
/* The perf events of one thread, whichever CPU it is on, and the ring that they all write to. */
#pragma once

#include "record/perf_events/channel.h"

struct thread_ring {
	u32 pid;
	u32 tid;
	u64 size;
	struct perf_ring ring;
	GArray *events; /* the first owns the ring */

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

/* Opens @channel's events, disabled, unless it has them. 0 or an errno, EPERM for the memory. */
int thread_ring_open(struct thread_ring *thread, struct channel *channel);
void thread_ring_close(struct thread_ring *thread, const struct channel *channel);
/* Readable after each record, and hung up after the thread's exit. */
int thread_ring_fd(const struct thread_ring *thread);

/* In these two, a @channel of NULL is all of them. */
void thread_ring_enable(struct thread_ring *thread, const struct channel *channel, bool enable);
/* Adds to the channel what was counted and lost since the last call. */
void thread_ring_account(struct thread_ring *thread, const struct channel *channel, u64 now_ns);

/* Where @record belongs, or NULL. */
struct channel *thread_ring_channel(const struct thread_ring *thread,
				    const struct perf_event_header *record);
