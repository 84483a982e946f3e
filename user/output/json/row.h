/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"
#include "output/json/json.h"

/*
 * A row's fields, for JSON and CSV alike. Every row of a report has the same keys; a @row of NULL
 * gives them with values that mean nothing.
 */
json_t *row_json(const struct report *report, const struct row *row);
/* Sets "mean", "stddev", "min" and "max". */
void spread_json_set(json_t *object, const struct spread *spread);
