/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/perf_lane.h"
#include "record/perf_stack.h"

extern const struct source_ops driverless_source;

/* One event on one CPU, as its worker sees it. */
struct driverless_ring {
	struct perf_lane *lane;
	struct perf_stack *stacks; /* or NULL */
	u8 event;
	bool zero_is_idle; /* otherwise a kernel sample of PID 0 may be from another namespace */
	u64 interval_ns;   /* 0 if it is not known */
	u64 first_ns;	   /* of the first sample since a pause, or 0 */
	u64 last_ns;
	u64 throttled_ns; /* since when, or 0 */
	u64 announced;	  /* the losses that the ring's own records have told of */
	u64 skipped;	  /* samples that the kernel counts as lost although the ring had room */
	u64 full_head;	  /* where the ring was last seen to be full */

	/* Written by the worker. */
	_Atomic u64 stored;
	_Atomic u64 idle;
	_Atomic u64 strays; /* of other processes than the target's */
	_Atomic u64 lost;
	_Atomic u64 dropped; /* by the hardware, which the kernel's count of losses leaves out */
	/* Written by a pause, after which the kernel adds no record that would tell of them. */
	_Atomic u64 lost_by_pause;
	_Atomic u64 paused_ns;
};

void driverless_ring_drain(struct driverless_ring *ring, struct intake *intake);

/*
 * Settles what every kind of core of the target can sample of @event, changing it to that, and
 * fills @attr but for its code.
 */
bool driverless_event_settle(struct event *event, const struct source_request *request,
			     const struct processor *processor, struct perf_event_attr *attr,
			     GError **error);
