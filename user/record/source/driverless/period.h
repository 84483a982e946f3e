/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the rate of an event into periods that are out of step with the program. */
#pragma once

#include "record/perf_events/cpu_event.h"
#include "record/source/source.h"

#define IBS_PERIOD_UNIT 16ULL

/* For each of @events that has no period from the user. @samplers are by CPU, then by event. */
void periods_dither(GPtrArray *samplers, const struct event_list *events,
		    const struct target *target);
