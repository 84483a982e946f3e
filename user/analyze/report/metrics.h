/* SPDX-License-Identifier: GPL-2.0-only */
/* Evaluates an analysis' formulas over the events of a row, each with its margin of error. */
#pragma once

#include "analyze/dataset.h"

/* The metrics that the captures' analysis defined, bound to a dataset's events. */
struct metrics {
	const struct dataset *data;
	GArray *records;     /* struct record_metric; an obstacle is NULL where there is none */
	GPtrArray *formulas; /* for each record */
	double scales[SUMMARY_MAX_EVENTS];
	GStringChunk *storage;
};

struct metric_value {
	double value;
	double margin; /* half of the 95% interval */
	bool is_withheld;
};

/* Call after the pass, which must have read all events. */
struct metrics *metrics_new(const struct dataset *data);
void metrics_free(struct metrics *metrics);

typedef struct metrics Metrics;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metrics, metrics_free)

static inline const struct record_metric *metrics_record(const struct metrics *metrics, u32 index)
{
	return &g_array_index(metrics->records, struct record_metric, index);
}

/* The metric must have no obstacle. @tallies are by event, or NULL for all selected samples. */
struct metric_value metrics_measure(const struct metrics *metrics, u32 index,
				    const struct tally *tallies);
