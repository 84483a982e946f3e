/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of a recording that measures stolen time. */
#pragma once

#include "record/plugins/plugin.h"

/* Measures how much of the sampled CPUs' time a hypervisor takes away. */
extern const struct recorder_plugin steal_time_plugin;
