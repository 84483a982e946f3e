/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/types.h"

/* A reader ignores those past this many. */
#define CAPTURE_MAX_METRICS 32

enum metric_flag {
	METRIC_IS_PERCENT = 1 << 0,
};

struct record_metric {
	const char *name;
	const char *formula;  /* as in preset/formula.h; its names are those of events */
	u32 flags;	      /* enum metric_flag */
	const char *obstacle; /* why the recording could not measure it, or "" */
};

/* "CPI, IPC: OBSTACLE", once for each obstacle in an array of struct record_metric. */
GStrv metric_obstacles_describe(const GArray *metrics);
