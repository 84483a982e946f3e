/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the kernel's limit on the rate of perf's samples, which the kernel lowers for everybody,
 * and never raises again, when the counters' interrupts take long on average.
 */
#pragma once

#include "base/types.h"

#define SAMPLE_RATE_SETTING "perf_event_max_sample_rate"
#define SAMPLE_RATE_PATH "/proc/sys/kernel/" SAMPLE_RATE_SETTING

/* INT64_MAX if it cannot be read. */
u64 sample_rate_limit_hz(void);
/* How long an interrupt may take on average before the limit is lowered; 0 if it never is. */
s64 sample_rate_allowed_ns(void);
/* Whether perf's own samples with stacks may lower the limit, and this user could not raise it. */
bool sample_rate_is_at_risk(void);
