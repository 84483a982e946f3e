/* SPDX-License-Identifier: GPL-2.0-only */
/* Names an event by its code, for a perf.data that has no names: an old stream, or a cut file. */
#pragma once

#include <linux/perf_event.h>

/* As perf would call it. */
char *event_name_make(const struct perf_event_attr *attr);
