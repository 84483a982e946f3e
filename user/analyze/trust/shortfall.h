/* SPDX-License-Identifier: GPL-2.0-only */
/* Why samples fall short of an event's exact total. */
#pragma once

#include "analyze/summary.h"

/*
 * Where the @missing share of an event's exact total fell, which no sample accounts for. Completes
 * "the rest fell ...". One sample stands for @period.
 */
char *shortfall_explain(const struct summary *summary, const struct event_summary *event,
			double missing, double period);
/* The same for the @share of the row [not sampled]. If it @is_stolen, no other events would help.
 */
char *not_sampled_explain(const struct summary *summary, const struct event_summary *event,
			  double share, bool *is_stolen);
