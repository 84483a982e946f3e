/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers from when until when each PID was the target's, for as long as records may ask. */
#pragma once

#include "base/table.h"

#define PID_HISTORY_FOREVER UINT64_MAX
/* A process is remembered for at least this long after its end. */
#define PID_HISTORY_SWEEP_INTERVAL_NS (15 * NS_PER_S)

/* Zero it to start. A member, one of the target's processes, stays one until its PID is reused. */
struct pid_history {
	struct table from_ns;
	struct table until_ns;
	struct table seen_ns; /* a process that started later is another one */
	struct table gone;    /* the seen_ns of those that were gone at the last sweep */
	u64 swept_ns;
};

void pid_history_deinit(struct pid_history *history);
bool pid_history_has(const struct pid_history *history, u32 pid);
void pid_history_add(struct pid_history *history, u32 pid, u64 from_ns, u64 seen_ns);
/* Forgets the processes that were gone at the last sweep, if the sweep interval has passed. */
void pid_history_sweep(struct pid_history *history, u64 now_ns);
