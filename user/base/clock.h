/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the clocks in nanoseconds, as the kernel does for the records that it stamps. */
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 timespec_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

/*
 * How far this time namespace sets CLOCK_MONOTONIC ahead. The kernel stamps its records without
 * that offset.
 */
s64 clock_offset_ns(void);

/* The clock of every time in a capture. */
static inline u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - (u64)clock_offset_ns();
}

/* Converts a time that a program has read from CLOCK_MONOTONIC to the capture's clock. */
static inline u64 monotonic_from_program(u64 time_ns)
{
	return time_ns - (u64)clock_offset_ns();
}

/* How far CLOCK_BOOTTIME is ahead of monotonic_ns(). The lead grows during a suspend. */
static inline s64 boot_clock_lead_ns(void)
{
	u64 awake_ns = monotonic_ns();

	return (s64)(clock_ns(CLOCK_BOOTTIME) - awake_ns);
}
