// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "linux/cpus.h"
#include "linux/proc.h"

static bool list_read(const char *name, struct cpu_list *cpus, GError **error)
{
	g_autofree char *text = proc_read_text("/sys/devices/system/cpu/%s", name);

	*cpus = (struct cpu_list){};
	if (!text)
		return fail(error, "cannot list the CPUs; mount sysfs on /sys");
	return cpu_list_parse(text, cpus, error);
}

bool cpus_read_online(struct cpu_list *cpus, GError **error)
{
	return list_read("online", cpus, error);
}

bool cpus_read_present(struct cpu_list *cpus, GError **error)
{
	struct cpu_list present;

	if (!cpus_read_online(cpus, error) || !list_read("present", &present, error))
		return false;
	cpus_for_each(cpu, &present)
		cpu_list_add(cpus, cpu);
	return true;
}

u32 cpus_count(const struct cpu_list *cpus)
{
	u32 count = 0;

	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++)
		count += cpu_list_has(cpus, cpu);
	return count;
}

u32 cpus_next(const struct cpu_list *cpus, u32 cpu)
{
	while (cpu < CPU_LIMIT && !cpu_list_has(cpus, cpu))
		cpu++;
	return cpu;
}
