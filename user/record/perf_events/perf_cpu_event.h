/* SPDX-License-Identifier: GPL-2.0-only */
/* One perf event on one CPU, however often it is opened for the target, and the ring to read. */
#pragma once

#include "perf/ring.h"
#include "record/perf_events/dither.h"
#include "record/perf_events/family.h"
#include "record/perf_events/perf_attr.h"

struct perf_lane {
	struct perf_event_attr attr;
	const char *filter; /* of a tracepoint's samples, or NULL */
	u32 cpu;
	int ring_fd;
	struct perf_ring ring;
	GArray *fds;
	struct perf_counts retired; /* of descriptors that are closed by now */
	bool is_enabled;
	bool is_away; /* its CPU was offline, and the kernel refused it */

	/* If it has any timers, these take the place of the one event. Only for a whole CPU. */
	struct timer_mix mix;
	int starter_fd;
	u64 starter_id;

	/* A thread that began during the attaching can have inherited the event and got its own. */
	bool may_overlap;
	struct table chosen_ids; /* by TID */
	u64 chosen_ns;

	struct family_view family; /* where the event samples everybody */

	/* Where each thread has its own event: then the forwarder writes the ring. */
	struct channel *channel;
	u64 wake_fill;
	_Atomic bool is_woken;
};

/* Lanes are kept in a GPtrArray from here, which frees them. */
GPtrArray *perf_lanes_new(void);

static inline struct perf_lane *perf_lane_at(const GPtrArray *lanes, u32 index)
{
	return lanes->pdata[index];
}

struct perf_lane *perf_lanes_add(GPtrArray *lanes, const struct perf_event_attr *attr, u32 cpu);
/* One on each CPU, online or not, whichever are sampled. */
bool perf_lanes_add_everywhere(GPtrArray *lanes, const struct perf_event_attr *attr,
			       GError **error);

/*
 * Gives each lane a ring of @*size, or of less down to @least_size where locked memory is short.
 * A ring is readable once it is 1/@wake_divisor full; with 0, once it is not empty.
 */
bool perf_lanes_map(GPtrArray *lanes, const struct target *target, u64 *size, u64 least_size,
		    u64 wake_divisor, GError **error);
bool perf_lanes_attach(GPtrArray *lanes, const struct target *target, GError **error);
/* Drops the tasks so far, and attaches to a held command. */
bool perf_lanes_move(GPtrArray *lanes, u32 pid, bool enable_on_exec, GError **error);
bool perf_lanes_enable(GPtrArray *lanes, bool enable, GError **error);
/* Opens the events that @cpus have lost or refused while they were offline. */
bool perf_lanes_rejoin(GPtrArray *lanes, const struct target *target, const struct cpu_list *cpus,
		       GError **error);

bool perf_lane_enable(struct perf_lane *lane, bool enable, GError **error);

void perf_lane_end_starter(struct perf_lane *lane);
struct perf_counts perf_lane_count(const struct perf_lane *lane);
/* For the forwarder, after it has written: makes the ring readable if it is full enough. */
void perf_lane_wake(struct perf_lane *lane);
/* For the reader: perf_ring_refresh(), which also answers a wake-up. */
void perf_lane_refresh(struct perf_lane *lane);
bool perf_lane_is_second(struct perf_lane *lane, u32 tid, u64 id, u64 time_ns);

/* Whether a record that event @id wrote for @tid repeats another event's. */
static inline bool perf_lane_repeats(struct perf_lane *lane, u32 tid, u64 id, u64 time_ns)
{
	return G_UNLIKELY(lane->may_overlap) && perf_lane_is_second(lane, tid, id, time_ns);
}

/* Whether a record of process @pid is about somebody else than the target. */
static inline bool perf_lane_strays(struct perf_lane *lane, u32 pid, u64 time_ns)
{
	return G_UNLIKELY(lane->family.family) && !family_has(&lane->family, pid, time_ns);
}
