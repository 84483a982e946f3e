/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the CPUs that run now, and those that may come to run. */
#pragma once

#include "base/quantity.h"

bool cpus_read_online(struct cpu_list *cpus, GError **error);
/* The CPUs that are online, and those that can be put online. */
bool cpus_read_present(struct cpu_list *cpus, GError **error);
u32 cpus_count(const struct cpu_list *cpus);
/* The first of @cpus from @cpu on, or CPU_LIMIT. */
u32 cpus_next(const struct cpu_list *cpus, u32 cpu);

#define cpus_for_each(cpu, cpus) \
	for (u32 cpu = cpus_next(cpus, 0); cpu < CPU_LIMIT; cpu = cpus_next(cpus, cpu + 1))
