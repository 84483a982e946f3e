/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells whether a Python process was started with the option that makes it log its functions. */
#pragma once

#include "base/types.h"

/* False also if the process has ended, or may not be read. */
bool cpython_has_perf_option(u32 pid);
