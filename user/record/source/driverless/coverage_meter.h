/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the rings of events that follow tasks what their samples should have covered by now. */
#pragma once

#include "record/source/driverless/drain.h"
#include "record/source/source.h"

struct coverage_meter {
	u64 read_ns;	/* of the last reading, or of the resume since */
	u64 counted_ns; /* how long the events had run by then */
	u64 overrun_ns; /* the source's overrun by then */

	/* At the last resume. */
	GArray *processes; /* the target's, except the command itself */
	u64 resumed_charged_ns;
	u64 resumed_counted_ns;
	u64 resumed_exits_ns;

	/*
	 * What the scheduler has charged to the target beyond @counted_ns. Events leave a task
	 * before its exit is over, and freeing a large process takes long.
	 */
	u64 exits_ns;
};

void coverage_meter_init(struct coverage_meter *meter, const struct target *target);
void coverage_meter_deinit(struct coverage_meter *meter);

/* Call it after restarting the events at @since_ns. @is_held if the command has yet to start. */
void coverage_meter_resume(struct coverage_meter *meter, const struct target *target, u64 since_ns,
			   bool is_held);
/* Submits a reading to each ring's coverage. Call it after reading the counts of @rings. */
void coverage_meter_read(struct coverage_meter *meter, const struct target *target,
			 const struct source *source, struct driverless_ring *rings,
			 u32 ring_count);
