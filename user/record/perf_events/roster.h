/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers from when until when each PID was the target's, for as long as records may ask. */
#pragma once

#include "base/table.h"

#define ROSTER_FOREVER UINT64_MAX
/* A process is remembered for at least this long after its end. */
#define ROSTER_SWEEP_INTERVAL_NS (15 * NS_PER_S)

/* By PID. Zero it to start. A member stays one after its exit, until a stranger gets its PID. */
struct roster {
	struct table from_ns;
	struct table until_ns;
	struct table seen_ns; /* a process that started later is another one */
	struct table gone;    /* the seen_ns of those that were gone at the last sweep */
	u64 swept_ns;
};

void roster_deinit(struct roster *roster);
bool roster_has(const struct roster *roster, u32 pid);
void roster_add(struct roster *roster, u32 pid, u64 from_ns, u64 seen_ns);
/* If it is time for that, forgets the processes that were gone at the last sweep. */
void roster_sweep(struct roster *roster, u64 now_ns);
