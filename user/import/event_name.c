// SPDX-License-Identifier: GPL-2.0-only
#include "event/builtin.h"
#include "import/event_name.h"

/* Those that blip cannot record, or takes for another. */
static const char *const software_names[] = {
	[PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
	[PERF_COUNT_SW_BPF_OUTPUT] = "bpf-output",
	[PERF_COUNT_SW_CGROUP_SWITCHES] = "cgroup-switches",
};

static char *cache_event_name(u64 config)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const results[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	u8 cache = (u8)config, operation = (u8)(config >> 8);
	u64 result = config >> 16;

	if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(results) ||
	    result >= G_N_ELEMENTS(*results))
		return NULL;
	return g_strdup_printf("%s-%s", caches[cache], results[operation][result]);
}

static char *generic_name(u32 type, u64 config)
{
	if (type == PERF_TYPE_HW_CACHE)
		return cache_event_name(config);
	if (type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names) &&
	    software_names[config])
		return g_strdup(software_names[config]);
	for (const struct builtin *builtin = generic_builtins; builtin->name; builtin++)
		if (builtin->perf_type == type && builtin->config == config)
			return g_strdup(builtin->name);
	return NULL;
}

char *event_name_make(const struct perf_event_attr *attr)
{
	/* On a hybrid processor, the upper half of these says which kind of core counts. */
	bool has_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	u64 config = attr->config;

	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("r%" PRIx64, config);
	return generic_name(attr->type, has_core ? (u32)config : config) ?:
		       g_strdup_printf("type=%u,config=0x%" PRIx64, attr->type, config);
}
