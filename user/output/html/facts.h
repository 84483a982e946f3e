/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"
#include "output/html/payload.h"
#include "output/printer.h"

/* What the summary says of a scan that has ended, in the words of `blip report`. */

/* The items that are printed to it become that member of @object. */
struct printer items_open(json_t *object, const char *key);
/* Appends to the payload's "recordings". */
void recording_put(struct payload *payload, const struct scan *scan);
/* Appends to its "series", and returns the new element. */
json_t *series_put(struct payload *payload, const struct scan *scan, u32 event);
/* Likewise, for the time off the CPU. */
void waits_series_put(struct payload *payload, const struct scan *scan);
