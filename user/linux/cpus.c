// SPDX-License-Identifier: GPL-2.0-only
/* Reads the lists of CPUs from sysfs. */
#include "base/error.h"
#include "base/file.h"
#include "linux/cpus.h"

#define CPUS "/sys/devices/system/cpu/"

static bool list_read(const char *path, struct cpu_list *cpus, GError **error)
{
	g_autofree char *text = NULL;

	*cpus = (struct cpu_list){};
	if (!file_read_whole(path, &text, NULL))
		return fail(error, "cannot list the CPUs; mount sysfs on /sys");
	return cpu_list_parse(g_strstrip(text), cpus, error);
}

bool cpus_read_online(struct cpu_list *cpus, GError **error)
{
	return list_read(CPUS "online", cpus, error);
}

bool cpus_read_present(struct cpu_list *cpus, GError **error)
{
	struct cpu_list present;

	if (!cpus_read_online(cpus, error) || !list_read(CPUS "present", &present, error))
		return false;
	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpu_list_has(&present, cpu))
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

u32 cpus_count_present(void)
{
	struct cpu_list present;

	return cpus_read_present(&present, NULL) ? MAX(cpus_count(&present), 1) : 1;
}
