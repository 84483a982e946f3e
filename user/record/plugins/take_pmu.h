/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/* --take-pmu: the NMI watchdog is off for as long as the recording has the counters. */
extern const struct recorder_plugin take_pmu_plugin;
