/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the form in which the kernel takes an event, or why it takes none. */
#pragma once

#include "record/perf_events/perf_attr.h"
#include "record/source/source.h"

/* Changes @event to what all the target's cores can sample. Fills @attr but for its code. */
bool event_probe(struct event *event, const struct source_request *request,
		 const struct processor *processor, struct perf_event_attr *attr, GError **error);
