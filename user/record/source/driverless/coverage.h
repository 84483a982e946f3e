/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a `[not sampled]` stand-in for each period of an event's total that no sample covers. */
#pragma once

#include "record/source/sample_sink.h"

/* An event's total since the start, as it was at the end of a span. */
struct coverage_reading {
	u64 since_ns;
	u64 until_ns;
	u64 total;
	u64 expected_samples; /* for that total at the requested rate */
	double paused_share;  /* of what the span added: in pauses, which a reader leaves out */
};

/* What a ring has had since the start. */
struct coverage_tally {
	u64 samples;
	u64 weight;
	u64 missing; /* samples that were lost or throttled, and are reported as such */
};

/*
 * An event that follows tasks begins a whole period in each, so the end of every thread and all of
 * a short one get no sample.
 */
struct coverage {
	GAsyncQueue *readings; /* NULL if the ring needs none of this */
	struct coverage_reading *next;
	struct sample stand_in;
	u64 settled;	   /* uncovered weight that got stand-ins, or was let pass */
	u64 settled_total; /* the event's total when @settled last grew */
};

/* @period is 0 for an event whose period adapts to a frequency. */
void coverage_init(struct coverage *coverage, u32 cpu, u8 event, u64 period);
void coverage_deinit(struct coverage *coverage);

/* Queues a reading for the worker. Called on the recording's thread. */
void coverage_submit(struct coverage *coverage, struct coverage_reading reading);

/* For the worker: the time after which coverage_settle() has something to do, or UINT64_MAX. */
u64 coverage_due_ns(struct coverage *coverage);
/* Writes the stand-ins for the readings before @time_ns, up to which @tally must be complete. */
void coverage_settle(struct coverage *coverage, u64 time_ns, struct coverage_tally tally,
		     struct sample_sink *sink);
