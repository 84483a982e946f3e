/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Serves the sources pmu, shared and timer, which are one and the same on this side of /dev/blip.
 */
#pragma once

#include <blip/abi.h>

#include "record/source/source.h"

extern const struct source_ops module_pmu_source;
extern const struct source_ops module_shared_source;
extern const struct source_ops module_timer_source;

/* Returns the descriptor of a module that speaks this program's ABI, or -1. */
int module_device_open(struct blip_info *info, GError **error);
