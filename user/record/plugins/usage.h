/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the kernel's counts of a command's switches and faults, and of all interrupts. */
#pragma once

#include "record/plugins/plugin.h"

extern const struct recorder_plugin usage_plugin;
