/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the user what a recording cannot see, what it has lost, and when it distorts the run. */
#pragma once

#include "record/adviser.h"

void warn_of_blind_spots(const struct adviser *adviser);
/* After workers_stop() and adviser_update(). */
void warn_of_losses(const struct adviser *adviser);

/* Both return whether they warned. The second is for fixed periods, whose rate shows only later. */
bool warn_of_expected_cost(const struct adviser *adviser);
bool warn_of_measured_cost(const struct adviser *adviser, const struct record_totals *sum);
