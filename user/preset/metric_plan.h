/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out the events that a preset needs on one processor, and its formulas over those events. */
#pragma once

#include "capture/types/record.h"
#include "event/event.h"
#include "preset/preset.h"

struct planned_metric {
	struct record_metric record;
	u32 events; /* a bit for each event of the plan that it needs */
};

struct metric_plan {
	struct event_list events;
	u32 required; /* the first so many events; the others are sampled only if possible */
	const char *model;
	GArray *metrics;
	GStringChunk *storage;
};

/* @typed_events, if there are any, are all that is sampled. */
struct metric_plan *metric_plan_new(const struct preset *preset, const char *processor,
				    const struct event_list *typed_events, GError **error);
void metric_plan_free(struct metric_plan *plan);

typedef struct metric_plan MetricPlan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MetricPlan, metric_plan_free)
