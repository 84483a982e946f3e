/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a second set of events without stacks, to stand in for samples that find their ring full. */
#pragma once

#include "event/event.h"
#include "record/perf_events/cpu_event.h"

/*
 * A ring holds milliseconds of stacks, and a worker without the right to run first can wait seconds
 * behind the target's threads. By then it cannot change anything in time, so these are enabled
 * before. Adds to @standbys a disabled copy of each of @samplers, which are attached; or none,
 * where memory, files or counters are short.
 */
void standbys_open(GPtrArray *standbys, const GPtrArray *samplers, const struct event_list *events,
		   const struct target *target);
