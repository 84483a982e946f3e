/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds what holds for all amounts of each capture: its runs, and the state of its machine. */
#pragma once

#include "analyze/diff/diff.h"

/* Fills @surveys and the sides' @blames from their profiles, and settles the drift. */
void diff_survey(struct diff *diff);
