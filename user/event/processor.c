// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "event/processor.h"
#include "linux/proc.h"

#define PERF_DEVICES "/sys/bus/event_source/devices"

#ifdef __x86_64__
static struct core core_identify(void)
{
	struct core core = {};
	unsigned int signature, ebx, ecx, edx;

	__cpuid(0, signature, ebx, ecx, edx);
	if (ebx == signature_INTEL_ebx)
		core.vendor = PMU_VENDOR_INTEL;
	else if (ebx == signature_AMD_ebx || !memcmp(&ebx, "Hygo", sizeof(ebx)))
		core.vendor = PMU_VENDOR_AMD;

	__cpuid(1, signature, ebx, ecx, edx);
	core.stepping = signature & 0xf;
	core.family = signature >> 8 & 0xf;
	core.model = signature >> 4 & 0xf;
	if (core.family == 0xf)
		core.family += signature >> 20 & 0xff;
	if (core.family >= 6)
		core.model |= (signature >> 16 & 0xf) << 4;
	return core;
}
#else
static struct core core_identify(void)
{
	return (struct core){ .vendor = PMU_VENDOR_ARM };
}
#endif

static char *perf_pmu_read(const char *pmu, const char *file)
{
	return proc_read_text(PERF_DEVICES "/%s/%s", pmu, file);
}

void processor_detect(struct processor *processor)
{
	static const struct {
		const char *name;
		enum core_kind kind;
	} hybrid_pmus[PROCESSOR_MAX_GROUPS] = {
		{ "cpu_core", CORE_MAIN },
		{ "cpu_atom", CORE_EFFICIENT },
		{ "cpu_lowpower", CORE_LOW_POWER },
	};
	const struct core core = core_identify();

	memset(processor, 0, sizeof(*processor));
	for (size_t i = 0; i < G_N_ELEMENTS(hybrid_pmus); i++) {
		g_autofree char *type = perf_pmu_read(hybrid_pmus[i].name, "type");
		g_autofree char *cpus = type ? perf_pmu_read(hybrid_pmus[i].name, "cpus") : NULL;
		struct core_group *group = &processor->groups[processor->group_count];

		if (!cpus || !cpu_list_parse(cpus, &group->cpus, NULL))
			continue;
		group->core = core;
		group->core.kind = hybrid_pmus[i].kind;
		group->core.perf_type = (u32)strtoul(type, NULL, 10);
		processor->group_count++;
	}
	if (!processor->group_count)
		processor->groups[processor->group_count++].core = core;
}

const struct core *processor_core(const struct processor *processor, u32 cpu)
{
	for (u32 i = 1; i < processor->group_count; i++)
		if (cpu_list_has(&processor->groups[i].cpus, cpu))
			return &processor->groups[i].core;
	return &processor->groups[0].core;
}

const char *core_kind_name(enum core_kind kind)
{
	static const char *const names[CORE_KIND_COUNT] = {
		[CORE_MAIN] = "performance",
		[CORE_EFFICIENT] = "efficiency",
		[CORE_LOW_POWER] = "low-power",
	};

	return names[kind];
}

static const char *const kind_suffixes[CORE_KIND_COUNT] = {
	[CORE_MAIN] = "",
	[CORE_EFFICIENT] = "-E",
	[CORE_LOW_POWER] = "-E-LP",
};

char *core_x86_id(const struct core *core, bool has_smt)
{
	if (core->vendor != PMU_VENDOR_INTEL && core->vendor != PMU_VENDOR_AMD)
		return g_strdup("unknown");
	return g_strdup_printf("%s-%X-%02X%s%s", core->vendor == PMU_VENDOR_AMD ? "AMD" : "Intel",
			       core->family, core->model, kind_suffixes[core->kind],
			       has_smt && core->kind == CORE_MAIN ? "-SMT" : "");
}

bool processor_id_parse(const char *id, struct core *core)
{
	g_auto(GStrv) parts = g_regex_split_simple(
		"^(Intel|AMD)-([0-9A-F]{1,2})-([0-9A-F]{1,2})(?:-S([0-9A-F]))?(-E-LP|-E|)(?:-SMT)?$",
		id, G_REGEX_CASELESS, 0);

	/* Around the five groups are the empty texts before and after the match. */
	if (g_strv_length(parts) != 7)
		return false;
	*core = (struct core){
		.vendor = g_ascii_strcasecmp(parts[1], "AMD") ? PMU_VENDOR_INTEL : PMU_VENDOR_AMD,
		.family = (u32)strtoul(parts[2], NULL, 16),
		.model = (u32)strtoul(parts[3], NULL, 16),
		.stepping = (u32)strtoul(parts[4], NULL, 16),
	};
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		if (!g_ascii_strcasecmp(parts[5], kind_suffixes[kind]))
			core->kind = kind;
	return true;
}

bool processor_has_perf_pmu(void)
{
	g_autoptr(GDir) devices = directory_open(PERF_DEVICES);
	const char *name;

	/* A PMU of the cores is called cpu or lists its CPUs; the others have a cpumask, if any. */
	while (devices && (name = g_dir_read_name(devices))) {
		g_autofree char *cpus = perf_pmu_read(name, "cpus");

		if (cpus || !strcmp(name, "cpu"))
			return true;
	}
	return false;
}

static bool kvm_mediates(const char *module)
{
	g_autofree char *text =
		proc_read_text("/sys/module/%s/parameters/enable_mediated_pmu", module);

	return text && text[0] == 'Y';
}

bool processor_lends_pmu_to_guests(void)
{
	return kvm_mediates("kvm_intel") || kvm_mediates("kvm_amd");
}
