/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/types.h>

#define NSEC_PER_MSEC 1000000L

u64 ktime_get_mono_fast_ns(void);
