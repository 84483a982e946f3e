// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <unistd.h>

#include "linux/proc.h"
#include "linux/sample_rate.h"

/* The time that perf's handler takes on a slow machine for its longest stack. */
#define STACK_SAMPLE_NS (25 * (s64)NS_PER_US)

u64 sample_rate_limit_hz(void)
{
	return (u64)proc_read_setting(SAMPLE_RATE_SETTING, INT64_MAX);
}

s64 sample_rate_allowed_ns(void)
{
	s64 percent = proc_read_setting("perf_cpu_time_max_percent", 0);
	u64 limit = sample_rate_limit_hz();

	return limit && percent < 100 ? (s64)MAX(NS_PER_S / limit, 100) * percent / 100 : 0;
}

bool sample_rate_is_at_risk(void)
{
	s64 most_ns = sample_rate_allowed_ns();

	return most_ns && most_ns < STACK_SAMPLE_NS &&
	       faccessat(AT_FDCWD, SAMPLE_RATE_PATH, W_OK, AT_EACCESS);
}
