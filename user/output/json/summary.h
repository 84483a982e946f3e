/* SPDX-License-Identifier: GPL-2.0-only */
/* The members that the JSON of several views shares: what was recorded, and how far to trust it. */
#pragma once

#include "analyze/trust/trust.h"
#include "output/json/json.h"

/* Sets "source", "samples", "lost", "throttled", "duration_ns" and "complete". */
void summary_json_set(json_t *object, const struct summary *summary);
/* Appends to @array, and returns the new element. */
json_t *event_json_add(json_t *array, const struct dataset *data,
		       const struct event_summary *event);
/* Sets "switches", which is null if no capture has any. */
void switches_json_set(json_t *object, const struct summary *summary);
/* Sets "losses". */
void losses_json_set(json_t *object, const struct summary *summary);
/* Sets "trust". */
void trust_json_set(json_t *object, const struct trust *trust, const struct summary *summary);
