/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/diff/diff.h"

/* Adds what besides the program may have made the captures differ. */
void diff_caveats_find(struct diff *diff);
