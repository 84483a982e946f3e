/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts the recorded command lines down to their programs, since exports get passed on. */
#pragma once

#include "analyze/summary.h"

/* Removes the arguments from each capture's target and command line. The line may become empty. */
void command_lines_hide(struct summary *summary);
