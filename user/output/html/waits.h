/* SPDX-License-Identifier: GPL-2.0-only */
/* The page's lists of where threads waited and of who woke them. */
#pragma once

#include "analyze/sample_reservoir.h"
#include "output/html/payload.h"

/* Adds the two lists to @timeline, and a column for each to @entries, which are of @series. */
void waits_put(struct payload *payload, json_t *timeline, json_t *entries,
	       const struct profile *profile, const struct series *series);
