/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells who woke whom from samples of the scheduler's tracepoints, without the module. */
#pragma once

#include "linux/tracepoint.h"
#include "perf/record.h"
#include "record/sched/thread_states.h"

struct perf_wakes {
	struct tracepoint_field woken; /* of sched_waking */
	/*
	 * A tracepoint's fields have the TIDs of the first PID namespace. In any other, each switch
	 * is sampled too, which pairs such a TID with the one that blip sees.
	 */
	struct tracepoint_field state; /* of sched_switch */
	GHashTable *local_tids;	       /* NULL in the first namespace */
};

/* The blind spot that keeps the tracepoints from being used, or 0. */
u32 perf_wakes_init(struct perf_wakes *wakes);
void perf_wakes_deinit(struct perf_wakes *wakes);

/* A stack doubles the cost of a wake-up, so only wake-ups by interrupts get one. */
enum wake_event {
	WAKES_BY_THREADS,
	WAKES_BY_INTERRUPTS,
	WAKES_TIDS, /* only with local_tids */
};

/* Completes @attr, a tracepoint's with PERF_OWN_FIELDS, for @event. Returns its filter, or NULL. */
const char *perf_wakes_request(const struct perf_wakes *wakes, enum wake_event event,
			       struct perf_event_attr *attr);

/*
 * Decodes the @fields that follow PERF_OWN_FIELDS in a sample of tracepoint @id. @event comes with
 * the sample's IDs. Returns whether the sample is a wake-up, which @event then describes.
 */
bool perf_wakes_decode(struct perf_wakes *wakes, u64 id, const u64 *fields,
		       struct switch_event *event);
