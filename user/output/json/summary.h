/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/trust/trust.h"
#include "output/json/json.h"

/* The parts that the JSON of info and of report share. */

/* Sets "source", "samples", "lost", "throttled", "duration_ns" and "complete". */
void summary_json_set(json_t *object, const struct summary *summary);
/* Appends to @array, and returns the new element. */
json_t *event_json_add(json_t *array, const struct scan *scan, const struct event_summary *event);
/* Sets "switches", which is null if no capture has any. */
void switches_json_set(json_t *object, const struct summary *summary);
/* Sets "losses". */
void losses_json_set(json_t *object, const struct summary *summary);
/* Sets the members of a "trust". */
void trust_json_set(json_t *object, const struct trust *trust, const struct summary *summary);
