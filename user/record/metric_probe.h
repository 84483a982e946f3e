/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds which metrics of an analysis this machine can measure, by trying the sources. */
#pragma once

#include "record/source/source.h"

/*
 * source_open(), after setting the request's events to those of the analysis that can be had, if
 * there is one. Appends a struct record_metric for each of its metrics to @metrics.
 */
struct source *metric_probe_open(struct source_request *request, GArray *metrics, GError **error);
