/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "event/processor.h"

#define PROCESSOR_ID_MIXED "mixed"

/*
 * Names the model of @cpus, or with NULL of all: "Intel-6-97-E", "AMD-19-11-SMT",
 * "Arm-41-D49-r0p3". PROCESSOR_ID_MIXED if they differ. LIBPFM_FORCE_PMU stands for the processor
 * if it is set.
 */
char *processor_id(const struct cpu_list *cpus, GError **error);

/* Reads the ID of an x86 processor. After the model it may have a stepping, as in "Intel-6-55-S7".
 */
bool processor_id_parse(const char *id, struct core *core);
