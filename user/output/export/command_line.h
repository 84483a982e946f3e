/* SPDX-License-Identifier: GPL-2.0-only */
/* Reduces the recorded command lines to their programs, for what is made to be passed on. */
#pragma once

#include "analyze/summary.h"

/* Afterwards no capture's target or command line has an argument. The latter may be empty. */
void command_lines_hide(struct summary *summary);
