// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "base/file.h"
#include "event/model.h"
#include "event/processor_id.h"

#define CPUS "/sys/devices/system/cpu"

static u64 number_read(const char *path, int base)
{
	g_autofree char *text = NULL;

	return file_read_whole(path, &text, NULL) ? strtoull(text, NULL, base) : 0;
}

/* NULL for a CPU that is offline. */
static char *arm_id(u32 cpu)
{
	g_autofree char *path = g_strdup_printf(CPUS "/cpu%u/regs/identification/midr_el1", cpu);
	u32 midr = (u32)number_read(path, 16);

	if (!midr)
		return NULL;
	return g_strdup_printf("Arm-%02X-%03X-r%up%u", midr >> 24, midr >> 4 & 0xfff,
			       midr >> 20 & 0xf, midr & 0xf);
}

char *processor_id(const struct cpu_list *cpus, GError **error)
{
	bool has_smt = number_read(CPUS "/smt/active", 10);
	g_autofree char *common = NULL;
	g_autofree char *text = NULL;
	struct processor processor;
	struct cpu_list online = {};
	struct model model;

	if (getenv(FORCE_VARIABLE))
		return model_identify(&model, error) ? core_x86_id(&model.core, false) : NULL;
	processor_detect(&processor);
	if (file_read_whole(CPUS "/online", &text, NULL))
		cpu_list_parse(g_strstrip(text), &online, NULL);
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
