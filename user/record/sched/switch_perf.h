/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads context switches, their stacks and wake-ups from perf events, without the module. */
#pragma once

#include "record/source/source.h"

struct source *perf_switches_open(const struct source_request *request, GError **error);
