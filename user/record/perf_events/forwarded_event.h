/* SPDX-License-Identifier: GPL-2.0-only */
/* Sorts the records of an event that each thread has for itself into one ring for each CPU. */
#pragma once

#include "perf/ring.h"
#include "record/perf_events/perf_attr.h"

/* The writing end of one CPU's ring, which is plain memory. */
struct forwarded_ring {
	struct forwarded_event *event; /* NULL once closed, or if the kernel writes */
	struct perf_ring *ring;
	int wake_fd; /* an eventfd, signalled at @wake_fill bytes */
	u64 wake_fill;
	_Atomic bool is_woken; /* the reader clears it */

	u64 records;
	u64 lost;
	u64 unannounced; /* of @lost, those that no LOST record has told of yet */
	u64 lost_since_ns;
};

/* All of it is under the forwarder's lock. */
struct forwarded_event {
	struct forwarder *forwarder;
	GArray *attrs;	  /* one for each kind of core */
	GPtrArray *rings; /* by CPU; NULL for one that is not sampled */
	u32 first_cpu;
	bool is_enabled;
	u64 records;
	u64 unwanted; /* records from CPUs that have no ring */
	struct perf_counts counts;
};

struct forwarded_event *forwarded_event_new(struct forwarder *forwarder);
/* Add the CPUs in ascending order. @attr is what would be opened on @cpu. */
void forwarded_event_add_cpu(struct forwarded_event *event, u32 cpu, struct perf_event_attr attr,
			     struct forwarded_ring *to);
void forwarded_event_free(struct forwarded_event *event);

/* In a thread's ring, the IDs of each record are followed by its CPU, in 8 bytes. */
static inline const struct perf_ids *forwarded_ids(const struct perf_event_header *record)
{
	return perf_own_ids(record, sizeof(u64));
}

/* Copies @record to its CPU's ring, as an event there would have written it. Returns the CPU. */
u32 forwarded_event_put(struct forwarded_event *event, const struct perf_event_header *record);
/* @count records that were last known to be on @cpu did not fit in a thread's ring. */
void forwarded_event_lose(struct forwarded_event *event, u32 cpu, u64 count, u64 since_ns,
			  u64 until_ns);
/* The kernel counts by thread, so a CPU gets the share that it has of the records. */
struct perf_counts forwarded_event_share(const struct forwarded_event *event, u32 cpu);
