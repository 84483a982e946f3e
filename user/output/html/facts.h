/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts what the summary says into the payload, in the words of "blip report". */
#pragma once

#include "analyze/dataset.h"
#include "output/html/payload.h"
#include "output/printer.h"

/* The items that are printed to it become that member of @object. */
struct printer items_open(json_t *object, const char *key);
/* Appends to the payload's "recordings". */
void recording_put(struct payload *payload, const struct dataset *data);
/* Appends to its "series", and returns the new element. @needs is as for trust_init(). */
json_t *series_put(struct payload *payload, const struct dataset *data, u32 event, u32 needs);
/* Likewise, for the time off the CPU. */
void waits_series_put(struct payload *payload, const struct dataset *data);
