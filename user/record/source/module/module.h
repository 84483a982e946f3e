/* SPDX-License-Identifier: GPL-2.0-only */
/* Serves the sources pmu, shared and timer, which are alike on this side of /dev/blip. */
#pragma once

#include "record/source/source.h"

extern const struct source_ops module_pmu_source;
extern const struct source_ops module_shared_source;
extern const struct source_ops module_timer_source;
