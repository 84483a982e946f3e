/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/diff/diff.h"

/* Sets the event of each side and of its dataset. Fails if they have none in common. */
bool diff_match_events(struct diff *diff, GError **error);
/* After the datasets: makes the rows, still empty, and leads every frame to its own. */
void diff_match_frames(struct diff *diff);
