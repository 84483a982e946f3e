/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the model of some CPUs, for analysis files to choose their formulas by. */
#pragma once

#include "event/processor.h"

#define PROCESSOR_ID_MIXED "mixed"

/*
 * The ID of @cpus, or with NULL of all: "Intel-6-97-E", "AMD-19-11-SMT",
 * "Arm-41-D49-r0p3". PROCESSOR_ID_MIXED if they differ. LIBPFM_FORCE_PMU stands for the processor
 * if it is set.
 */
char *processor_id(const struct cpu_list *cpus, GError **error);
