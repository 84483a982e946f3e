/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the rings of events that follow tasks what their samples should have covered by now. */
#pragma once

#include "record/source/driverless/drain.h"
#include "record/source/source.h"

struct coverage_meter {
	u64 read_ns;	/* of the last reading, or of the resume since */
	u64 counted_ns; /* how long the events had run by then */
	u64 overrun_ns; /* by then */

	/* At the last resume. */
	GArray *processes; /* those that ran, but for the command */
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

/* Once the events have run again @since_ns. @is_held if the command has yet to start. */
void coverage_meter_resume(struct coverage_meter *meter, const struct target *target, u64 since_ns,
			   bool is_held);
/* After the counts of @rings have been read. */
void coverage_meter_read(struct coverage_meter *meter, const struct target *target,
			 const struct source *source, struct driverless_ring *rings,
			 u32 ring_count);
