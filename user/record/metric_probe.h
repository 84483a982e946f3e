/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds which metrics of an analysis this machine can measure, by trying the sources. */
#pragma once

#include "record/source/source.h"

/*
 * Calls source_open(). With an analysis, it first sets the request's events to those that can be
 * had, and appends a struct record_metric for each of the analysis's metrics to @metrics.
 */
struct source *metric_probe_open(struct source_request *request, GArray *metrics, GError **error);
