/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/sched/thread_states.h"
#include "record/source/source.h"

/* One ring of a feed. Positions count bytes for ever. */
struct switch_ring {
	int fd;
	u32 cpu;
	const __u64 *head;
	__u64 *tail;
	u64 size;
	bool has_switches; /* without what it drops, the states of threads are unknown */
};

struct switch_record {
	const void *bytes;
	u32 size;
	u64 time_ns;
};

/* Where a source's context switches come from: the first member of its own structure. */
struct switch_feed {
	const struct switch_feed_ops *ops;
	GArray *rings;	 /* of struct switch_ring */
	u32 blind_spots; /* enum switch_blind_spot */
	u64 ring_size;	 /* the largest, if they are not sized as those of the samples */
};

struct switch_feed_ops {
	/* The record at @position. It stays valid until the ring's next one is fetched. */
	struct switch_record (*fetch)(struct switch_feed *feed, u32 ring, u64 position);
	void (*take)(struct switch_feed *feed, u32 ring, const void *record,
		     struct thread_states *states);
	void (*close)(struct switch_feed *feed);

	/* These may be NULL. */
	void (*await)(struct switch_feed *feed,
		      u64 time_ns); /* until the rings have all before it */
	void (*count_lost)(struct switch_feed *feed,
			   struct thread_states *states); /* unannounced ones */
	bool (*enable)(struct switch_feed *feed, bool enable, GError **error);
	bool (*add_command)(struct switch_feed *feed, u32 pid, GError **error);
	bool (*rejoin)(struct switch_feed *feed, const struct cpu_list *cpus, GError **error);
};

struct switch_feed *perf_switch_feed_open(const struct source_request *request, GError **error);
struct switch_feed *module_switch_feed_open(int device, u64 ring_size, GError **error);

/*
 * Takes @feed over, and makes it a source of stints for a worker of its own. That one reads all
 * CPUs, because a thread's wait may end on any of them.
 */
struct source *switches_open(struct switch_feed *feed, const struct source_request *request);
const struct record_switches *switches_fact(const struct source *source);
