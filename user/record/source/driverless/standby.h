/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a second set of events without stacks, to stand in for samples that find their ring full. */
#pragma once

#include "event/event.h"
#include "record/perf_events/cpu_event.h"

/*
 * A ring holds milliseconds of stacks, and a worker without the right to run first can wait seconds
 * behind the target's threads. By then it cannot change anything in time, so this is armed before.
 */
struct standby;

/* Copies @cpu_events, which are attached. NULL where memory, files or counters are short. */
struct standby *standby_open(const GPtrArray *cpu_events, const struct event_list *events,
			     const struct target *target);
void standby_close(struct standby *standby);
struct cpu_event *standby_get(const struct standby *standby, u32 index);

/* Until then it takes no interrupts. */
void standby_arm(struct standby *standby);

/* These follow what is done to the events that it copies. */
bool standby_enable(struct standby *standby, bool enable, GError **error);
bool standby_move(struct standby *standby, u32 pid, GError **error);
bool standby_rejoin(struct standby *standby, const struct cpu_list *cpus, GError **error);
