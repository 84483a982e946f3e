/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads from a wait's stack and its waker what it was for. */
#pragma once

#include "analyze/scan.h"

/*
 * Sets the kind, waker, lock and is_held_up of a wait whose stack is resolved. Returns how many
 * locations at the leaf say nothing about the wait.
 */
u32 wait_judge(struct scan *scan, struct resolved_sample *resolved);
