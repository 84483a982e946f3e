/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out the totals of each event on each CPU, from its ring and from the kernel's counts. */
#pragma once

#include "record/source/driverless/drain.h"

/* Appends a struct record_totals for each of @rings to @all. */
void driverless_totals_add(const struct driverless_ring *rings, u32 ring_count, GArray *all);
