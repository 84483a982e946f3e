/* SPDX-License-Identifier: GPL-2.0-only */
/* An event that each thread has for itself, and the lanes that its records go to, by their CPU. */
#pragma once

#include "record/perf_events/perf_cpu_event.h"

struct outlet {
	struct perf_cpu_event *cpu_event; /* or NULL */
	u64 records;
	u64 lost;
	u64 unannounced;
	u64 lost_since_ns;
};

/* All of it is under the forwarder's lock. */
struct channel {
	struct forwarder *forwarder;
	GArray *attrs;	 /* one for each kind of core */
	GArray *outlets; /* by CPU */
	u32 first_cpu;
	bool is_enabled;
	u64 records;
	u64 strays; /* records from CPUs that have no lane */
	struct perf_counts counts;
};

struct channel *channel_new(struct forwarder *forwarder);
void channel_add_cpu_event(struct channel *channel, struct perf_cpu_event *cpu_event);
void channel_free(struct channel *channel);

/* What all records of a channel's events have, as the start of a sample and the end of the rest. */
struct channel_ids {
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 id;
	u32 cpu;
	u32 reserved;
};

const struct channel_ids *channel_ids_of(const struct perf_event_header *record);

/* Copies @record to its CPU's lane, as the lane's own event would have written it. */
void channel_put(struct channel *channel, const struct perf_event_header *record);
/* @count records that were last known to be on @cpu did not fit in a thread's ring. */
void channel_lose(struct channel *channel, u32 cpu, u64 count, u64 since_ns, u64 until_ns);
/* The kernel counts by thread, so a CPU gets the share that it has of the records. */
struct perf_counts channel_share(const struct channel *channel, u32 cpu);
