/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/perf_ring.h"
#include "record/source.h"

struct perf_counts {
	u64 count;
	u64 enabled_ns;
	u64 running_ns;
	u64 lost; /* with PERF_FORMAT_LOST */
};

/* One perf event on one CPU, opened once for each task of the target, and their common ring. */
struct perf_lane {
	struct perf_event_attr attr;
	u32 cpu;
	int ring_fd;
	struct perf_ring ring;
	GArray *fds;
	struct perf_counts retired; /* of descriptors that are closed by now */

	/* A thread that began during the attaching can have inherited the event and got its own. */
	bool may_overlap;
	struct table chosen_ids; /* by TID */
	u64 chosen_ns;
};

/* Lanes are kept in a GPtrArray from here, which frees them. */
GPtrArray *perf_lanes_new(void);
struct perf_lane *perf_lanes_add(GPtrArray *lanes, const struct perf_event_attr *attr, u32 cpu);

/*
 * Gives each lane a ring of @*size, or of less down to @least_size where locked memory is short.
 * A ring is readable once it is 1/@wake_divisor full; with 0, once it is not empty.
 */
bool perf_lanes_map(GPtrArray *lanes, u64 *size, u64 least_size, u64 wake_divisor, GError **error);
bool perf_lanes_attach(GPtrArray *lanes, const struct target *target, GError **error);
/* Drops the tasks so far, and attaches to a held command. */
bool perf_lanes_move(GPtrArray *lanes, u32 pid, bool enable_on_exec, GError **error);
bool perf_lanes_enable(GPtrArray *lanes, bool enable, GError **error);

struct perf_counts perf_lane_count(const struct perf_lane *lane);
bool perf_lane_is_second(struct perf_lane *lane, u32 tid, u64 id, u64 time_ns);

/* Whether a record that event @id wrote for @tid repeats another event's. */
static inline bool perf_lane_repeats(struct perf_lane *lane, u32 tid, u64 id, u64 time_ns)
{
	return G_UNLIKELY(lane->may_overlap) && perf_lane_is_second(lane, tid, id, time_ns);
}

/* What all of blip's events have in common: disabled, on the capture's clock, for @target. */
struct perf_event_attr perf_attr_for(const struct target *target);
/* The same for an event that counts nothing. */
struct perf_event_attr perf_attr_dummy(const struct target *target);
/* 0 if the kernel takes @attr for this kind of target, or else its errno. */
int perf_attr_try(const struct perf_event_attr *attr, const struct target *target, u32 cpu);
/* The kernel announces a loss only with a ring's next record; this lets perf_lane_count() ask. */
void perf_attr_count_lost(struct perf_event_attr *attr, const struct target *target, u32 cpu);
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Explains an errno of perf_event_open() that has nothing to do with the event. */
bool fail_perf(GError **error, int errnum, const struct target *target);
