/* SPDX-License-Identifier: GPL-2.0-only */
/* How many cycles a busy CPU has in a second, to turn a rate of samples into a period. */
#pragma once

#include "record/perf_events/perf_attr.h"

/* @cycles is the event that will be sampled. 0 if it cannot be told. */
u64 cycle_rate_find(const struct perf_event_attr *cycles);
