/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/metrics.h"
#include "output/json/json.h"
#include "output/text/grid.h"

/* What metrics add to a report. @tallies are a row's, by event. */

void metrics_print(const struct page *page, const struct metrics *metrics);
/* Returns whether a cell was withheld. */
bool metric_cells_add(struct grid *grid, const struct metrics *metrics,
		      const struct tally *tallies);

void metrics_json_set(json_t *root, const struct metrics *metrics);
void metric_values_json_set(json_t *row, const struct metrics *metrics,
			    const struct tally *tallies);
