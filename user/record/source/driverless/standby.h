/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a second set of events without stacks, to stand in for samples that find their ring full. */
#pragma once

#include "event/event.h"
#include "record/perf_events/cpu_event.h"

/*
 * Adds to @standbys a disabled copy of each of the attached @samplers; or none, where memory, files
 * or counters are short. A ring holds milliseconds of stacks, and a worker without the right to run
 * first can wait seconds behind the target's threads. It cannot react in time then, so the standbys
 * are opened, and enabled, beforehand.
 */
void standbys_open(GPtrArray *standbys, const GPtrArray *samplers, const struct event_list *events,
		   const struct target *target);
