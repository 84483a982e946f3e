/* SPDX-License-Identifier: GPL-2.0-only */
/* Matches events to counters under their constraints, by augmenting paths. */
#pragma once

#include "source_ops.h"

/* Gives counters to as many slots as can have one, from @first on. Returns a bit for each. */
unsigned long assign_counters(struct source_cpu *cpu, unsigned int first);
