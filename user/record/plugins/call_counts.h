/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/* Counts the calls of the settings' call_sites. */
extern const struct recorder_plugin call_counts_plugin;
