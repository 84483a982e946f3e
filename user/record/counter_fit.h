/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds which events can be opened a second time without making the others take turns. */
#pragma once

#include "record/perf_lane.h"

/* In both, @lanes are by CPU and then by event, and a mask has a bit for each event. */
bool counter_fit_copies(const GPtrArray *lanes, const struct event_list *events,
			const struct target *target, u32 copies);
/* The mask of those that get a second counter, for their exact totals. */
u32 counter_fit_choose(const GPtrArray *lanes, const struct event_list *events,
		       const struct target *target);
