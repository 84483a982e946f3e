// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "event/model.h"
#include "event/processor_id.h"
#include "linux/cpus.h"
#include "linux/proc.h"

#define CPUS "/sys/devices/system/cpu"

/* NULL for a CPU that is offline. */
static char *arm_id(u32 cpu)
{
	u32 midr = (u32)proc_read_number(0, CPUS "/cpu%u/regs/identification/midr_el1", cpu);

	if (!midr)
		return NULL;
	return g_strdup_printf("Arm-%02X-%03X-r%up%u", midr >> 24, midr >> 4 & 0xfff,
			       midr >> 20 & 0xf, midr & 0xf);
}

char *processor_id(const struct cpu_list *cpus, GError **error)
{
	bool has_smt = proc_read_number(0, CPUS "/smt/active");
	g_autofree char *common = NULL;
	struct processor processor;
	struct cpu_list online;
	struct model model;

	if (getenv(FORCE_VARIABLE))
		return model_identify(&model, error) ? core_x86_id(&model.core, false) : NULL;
	processor_detect(&processor);
	cpus_read_online(&online, NULL);
	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++) {
		const struct core *core = processor_core(&processor, cpu);
		g_autofree char *id = NULL;

		if (!cpu_list_has(cpus ?: &online, cpu))
			continue;
		id = core->vendor == PMU_VENDOR_ARM ? arm_id(cpu) : core_x86_id(core, has_smt);
		if (common && id && !g_str_equal(id, common))
			return g_strdup(PROCESSOR_ID_MIXED);
		common = common ?: g_steal_pointer(&id);
	}
	return g_strdup(common ?: "unknown");
}
