/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks up a kernel tracepoint's number and the offset of one of its fields in tracefs. */
#pragma once

#include "base/types.h"

struct tracepoint_field {
	u64 id; /* of its tracepoint, for perf */
	u32 offset;
};

/* @event is like "sched/sched_waking". Returns 0 or an errno: ENOENT without tracefs. */
int tracepoint_field_find(struct tracepoint_field *field, const char *event, const char *name);
