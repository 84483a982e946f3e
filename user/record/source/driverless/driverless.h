/* SPDX-License-Identifier: GPL-2.0-only */
/* The source that needs no module, and what its files share. */
#pragma once

#include "perf/stack.h"
#include "record/perf_events/perf_cpu_event.h"
#include "record/source/driverless/coverage.h"

#define IBS_PERIOD_UNIT 16ULL

extern const struct source_ops driverless_source;

struct throttle {
	u64 id;	      /* of the perf event */
	u64 since_ns; /* 0 if the slot is free */
};

/* One event on one CPU. */
struct driverless_ring {
	struct perf_cpu_event *cpu_event;
	u8 event;
	bool zero_is_idle; /* otherwise a kernel sample of PID 0 may be from another namespace */
	bool idles_unseen; /* the kernel drops the samples of the idle task */
	bool is_inferred;  /* its counter is only a clock, so its total comes from its samples */
	u64 interval_ns;   /* 0 if it is not known */
	bool is_clock;
	u64 copy_cost_ns; /* see copy_cost_measure() */

	/* Any of these may be NULL. See struct driverless. */
	struct perf_cpu_event *clock;
	struct perf_cpu_event *counter;
	struct perf_cpu_event *standby;
	GMutex *counter_lock; /* for a worker to read a counter, which may be opened anew */

	/* The worker's own. */
	struct perf_stack *stacks; /* or NULL */
	u64 first_ns;		   /* of the first sample since a pause, or 0 */
	u64 last_ns;
	struct throttle
		throttles[TIMER_MIX_SIZE + 1]; /* each timer of a mix is stopped by itself */
	u64 announced; /* the losses that the ring's own records have told of */
	u64 missed;    /* those that are dealt with */
	u64 skipped;   /* samples that the kernel counts as lost although the ring had room */
	u64 full_head; /* where the ring was last seen to be full */
	u64 replaced;  /* by the standby's, since the last loss was told */
	u64 standby_first_ns;
	u64 standby_full_ns;
	u64 stacks_until_ns;	 /* when this drain stops taking stacks, or 0 */
	struct record_loss loss; /* not yet told */
	s64 shortfall;		 /* of the samples against the counter, at the time that follows */
	u64 balanced_ns;
	struct coverage coverage;

	/* Written by the worker. */
	_Atomic u64 stored;
	_Atomic u64 weight; /* of those */
	_Atomic u64 idle;
	_Atomic u64 strays; /* of other processes than the target's */
	_Atomic u64 lost;
	_Atomic u64 dropped; /* by the hardware, which the kernel's count of losses leaves out */
	_Atomic u64 throttled;
	_Atomic u64 copying_ns; /* the kernel's time for the snapshots, as far as it is estimated */
	_Atomic u64 waived;	/* a clock's samples that were left out for that time */
	/* Written by a pause, after which the kernel adds no record that would tell of them. */
	_Atomic u64 lost_by_pause;
	_Atomic u64 paused_ns;
	_Atomic u64 starter_end_ns; /* later samples of the lane's starter are dropped */
};

/* driverless_drain.c */
void driverless_ring_drain(struct driverless_ring *ring, struct sample_sink *sink);

/* driverless_loss.c, for the worker. A drain ends with driverless_loss_settle(). */
void driverless_loss_add(struct driverless_ring *ring, u64 count, u64 until_ns,
			 struct sample_sink *sink);
void driverless_loss_settle(struct driverless_ring *ring, bool is_full, struct sample_sink *sink);
void driverless_drop_report(struct driverless_ring *ring, const struct perf_event_header *header,
			    struct sample_sink *sink);
void driverless_throttle_add(struct driverless_ring *ring, u64 since_ns, u64 until_ns, u64 count,
			     struct sample_sink *sink);
/* The event @id is stopped, or runs again. */
void driverless_throttle_turn(struct driverless_ring *ring, u64 id, u64 time_ns, bool is_stopped,
			      struct sample_sink *sink);
void driverless_throttles_end(struct driverless_ring *ring, u64 until_ns, struct sample_sink *sink);

/*
 * driverless_event.c: settles what every kind of core of the target can sample of @event, changing
 * it to that, and fills @attr but for its code.
 */
bool driverless_event_settle(struct event *event, const struct source_request *request,
			     const struct processor *processor, struct perf_event_attr *attr,
			     GError **error);

/* driverless_fit.c: @cpu_events are by CPU, then by event. Notes in @source what it had to give up.
 */
bool driverless_rings_map(GPtrArray *cpu_events, struct source *source,
			  const struct source_request *request, GError **error);

/* driverless_totals.c: @counts are those of each ring's lane. */
void driverless_totals_add(const struct driverless_ring *rings, const struct perf_counts *counts,
			   u32 ring_count, GArray *all);
