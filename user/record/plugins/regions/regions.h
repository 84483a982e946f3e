/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/* Serves `blip control` and the calls of blip.h. */
extern const struct recorder_plugin regions_plugin;
