/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * When the interrupts of perf's counters take long on average, the kernel lowers
 * kernel.perf_event_max_sample_rate for everybody and never raises it again.
 */
#pragma once

#include "record/plugins/plugin.h"

/* Puts the limit back after the last recording that uses those counters, however that ends. */
extern const struct recorder_plugin rate_limit_plugin;
