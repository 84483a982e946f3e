/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples through perf_event_open, which needs no module. */
#pragma once

#include "record/source/source.h"

extern const struct source_ops driverless_source;
