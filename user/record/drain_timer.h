/* SPDX-License-Identifier: GPL-2.0-only */
/* Says when a worker must drain its rings although they are far from full. */
#pragma once

#include "base/types.h"

/* Generated code must be read while it is still there. */
#define HASTE_INTERVAL_NS (10 * NS_PER_MS)
/*
 * Without the module, stacks are cut at an untouched page until a worker has seen one. So that a
 * short run loses few, the first drains come early: each after this share of the time so far.
 */
#define EARLY_SPAN_NS (500 * NS_PER_MS)
#define EARLY_DIVISOR 8
#define LEAST_EARLY_INTERVAL_NS (2 * NS_PER_MS)

struct drain_timer {
	u64 start_ns;
	u64 last_ns; /* of the last such drain, or the start */
	bool starts_early;
};

/* UINT64_MAX for never. */
static inline u64 drain_timer_due(const struct drain_timer *timer, bool has_haste)
{
	u64 age_ns = timer->last_ns - timer->start_ns;
	u64 due_ns = has_haste ? timer->last_ns + HASTE_INTERVAL_NS : UINT64_MAX;

	if (!timer->starts_early || age_ns >= EARLY_SPAN_NS)
		return due_ns;
	return MIN(due_ns, timer->last_ns + MAX(age_ns / EARLY_DIVISOR, LEAST_EARLY_INTERVAL_NS));
}
