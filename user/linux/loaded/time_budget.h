/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps work that a profiled program can cause at will within a share of the collector's time. */
#pragma once

#include "base/clock.h"

#define BUDGET_BURST_NS (5 * NS_PER_S)
#define BUDGET_DIVISOR 10

/* Zero it to start. */
struct time_budget {
	u64 repaid_ns; /* when all work so far will have been a tenth of the time */
};

static inline bool budget_allows(const struct time_budget *budget, u64 now_ns)
{
	return budget->repaid_ns < now_ns + BUDGET_DIVISOR * BUDGET_BURST_NS;
}

static inline void budget_charge(struct time_budget *budget, u64 start_ns)
{
	budget->repaid_ns =
		MAX(budget->repaid_ns, start_ns) + BUDGET_DIVISOR * (monotonic_ns() - start_ns);
}
