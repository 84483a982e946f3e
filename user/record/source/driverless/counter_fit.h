/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds whether the PMU has counters for a second copy of each event, without multiplexing. */
#pragma once

#include "event/event.h"
#include "record/perf_events/cpu_event.h"

/* @cpu_events are by CPU, then by event. */
bool counters_fit_twice(const GPtrArray *cpu_events, const struct event_list *events,
			const struct target *target);
