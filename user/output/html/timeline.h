/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the single samples into the payload, with their threads and tasks, and marks and losses. */
#pragma once

#include "analyze/pruned_tree.h"
#include "analyze/sample_reservoir.h"
#include "output/html/payload.h"

/* Sets "timeline", and the "entries" of each element of "series". */
void timeline_put(struct payload *payload, const struct sample_reservoir *reservoir,
		  const struct pruned_tree *tree);
