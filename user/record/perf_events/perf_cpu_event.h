/* SPDX-License-Identifier: GPL-2.0-only */
/* One perf event on one CPU, however often it is opened for the target, and the ring to read. */
#pragma once

#include "perf/ring.h"
#include "record/perf_events/dither.h"
#include "record/perf_events/family.h"
#include "record/perf_events/perf_attr.h"

struct perf_cpu_event {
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
GPtrArray *perf_cpu_events_new(void);

static inline struct perf_cpu_event *perf_cpu_event_at(const GPtrArray *cpu_events, u32 index)
{
	return cpu_events->pdata[index];
}

struct perf_cpu_event *perf_cpu_events_add(GPtrArray *cpu_events,
					   const struct perf_event_attr *attr, u32 cpu);
/* One on each CPU, online or not, whichever are sampled. */
bool perf_cpu_events_add_everywhere(GPtrArray *cpu_events, const struct perf_event_attr *attr,
				    GError **error);

/*
 * Gives each lane a ring of @*size, or of less down to @least_size where locked memory is short.
 * A ring is readable once it is 1/@wake_divisor full; with 0, once it is not empty.
 */
bool perf_cpu_events_map(GPtrArray *cpu_events, const struct target *target, u64 *size,
			 u64 least_size, u64 wake_divisor, GError **error);
bool perf_cpu_events_attach(GPtrArray *cpu_events, const struct target *target, GError **error);
/* Drops the tasks so far, and attaches to a held command. */
bool perf_cpu_events_move(GPtrArray *cpu_events, u32 pid, bool enable_on_exec, GError **error);
bool perf_cpu_events_enable(GPtrArray *cpu_events, bool enable, GError **error);
/* Opens the events that @cpus have lost or refused while they were offline. */
bool perf_cpu_events_rejoin(GPtrArray *cpu_events, const struct target *target,
			    const struct cpu_list *cpus, GError **error);

bool perf_cpu_event_enable(struct perf_cpu_event *cpu_event, bool enable, GError **error);

void perf_cpu_event_end_starter(struct perf_cpu_event *cpu_event);
struct perf_counts perf_cpu_event_count(const struct perf_cpu_event *cpu_event);
/* For the forwarder, after it has written: makes the ring readable if it is full enough. */
void perf_cpu_event_wake(struct perf_cpu_event *cpu_event);
/* For the reader: perf_ring_refresh(), which also answers a wake-up. */
void perf_cpu_event_refresh(struct perf_cpu_event *cpu_event);
bool perf_cpu_event_is_second(struct perf_cpu_event *cpu_event, u32 tid, u64 id, u64 time_ns);

/* Whether a record that event @id wrote for @tid repeats another event's. */
static inline bool perf_cpu_event_repeats(struct perf_cpu_event *cpu_event, u32 tid, u64 id,
					  u64 time_ns)
{
	return G_UNLIKELY(cpu_event->may_overlap) &&
	       perf_cpu_event_is_second(cpu_event, tid, id, time_ns);
}

/* Whether a record of process @pid is about somebody else than the target. */
static inline bool perf_cpu_event_strays(struct perf_cpu_event *cpu_event, u32 pid, u64 time_ns)
{
	return G_UNLIKELY(cpu_event->family.family) &&
	       !family_has(&cpu_event->family, pid, time_ns);
}
