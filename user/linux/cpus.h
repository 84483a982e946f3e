/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the CPUs that run now, and those that may come to run. */
#pragma once

#include "base/quantity.h"

bool cpus_read_online(struct cpu_list *cpus, GError **error);
/* Those that are online, and those that can be put online. */
bool cpus_read_present(struct cpu_list *cpus, GError **error);
u32 cpus_count(const struct cpu_list *cpus);
/* At least 1. */
u32 cpus_count_present(void);
