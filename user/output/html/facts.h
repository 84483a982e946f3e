/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts what the summary says into the payload, in the words of "blip report". */
#pragma once

#include "analyze/dataset.h"
#include "output/html/payload.h"
#include "output/printer.h"

/* Returns a printer whose items are collected in the array @key of @object. */
struct printer items_open(json_t *object, const char *key);
/* Appends to the payload's "recordings". */
void recording_put(struct payload *payload, const struct dataset *data);
/* Appends to the payload's "series", and returns the new element. @needs is as for trust_init(). */
json_t *series_put(struct payload *payload, const struct dataset *data, u32 event, u32 needs);
/* Appends the series of the time off the CPU to the payload's "series". */
void waits_series_put(struct payload *payload, const struct dataset *data);
