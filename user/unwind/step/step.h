/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a walk from a frame to its caller: by the rule for its address, or else by
 * other evidence. */
#pragma once

#include "unwind/step/walk_state.h"

/* After false, the walk has its end, and its frame holds nothing of use. */
bool walk_step(struct walk *walk);
