/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the vendor, the model and the kinds of core of this machine's processor. */
#pragma once

#include "base/quantity.h"

enum pmu_vendor {
	PMU_VENDOR_UNKNOWN,
	PMU_VENDOR_INTEL,
	PMU_VENDOR_AMD,
	PMU_VENDOR_ARM,
};

/* All cores of a processor that is not an Intel hybrid are CORE_MAIN. */
enum core_kind {
	CORE_MAIN,
	CORE_EFFICIENT,
	CORE_LOW_POWER, /* efficiency cores of an older design, beside the others */
	CORE_KIND_COUNT,
};

/* All that an event's encoding depends on. What the module reports of a CPU can fill one too. */
struct core {
	enum pmu_vendor vendor;
	enum core_kind kind;
	u32 family; /* x86: with the extended bits, as in /proc/cpuinfo */
	u32 model;
	u32 perf_type; /* on a hybrid processor, of this core's perf PMU; otherwise 0 */
	u32 stepping;  /* x86: tells Cascade Lake from Skylake */
};

#define PROCESSOR_MAX_GROUPS 3

struct processor {
	struct core_group {
		struct core core;
		struct cpu_list cpus; /* empty when there is one group */
	} groups[PROCESSOR_MAX_GROUPS];
	u32 group_count;
};

/* From CPUID and sysfs. There is always a first group. */
void processor_detect(struct processor *processor);
const struct core *processor_core(const struct processor *processor, u32 cpu);

/* "performance", "efficiency" or "low-power". */
const char *core_kind_name(enum core_kind kind);
/* An ID such as "Intel-6-97-E" or "AMD-19-11-SMT". */
char *core_x86_id(const struct core *core, bool has_smt);
/* Reads such an ID. After the model it may have a stepping, as in "Intel-6-55-S7". */
bool processor_id_parse(const char *id, struct core *core);

/* Whether the kernel's perf driver has found a PMU in the cores. */
bool processor_has_perf_pmu(void);
/*
 * Whether KVM hands the whole PMU to a guest while it runs. The kernel then allows either such
 * guests or counters that count in guests, but never both at once.
 */
bool processor_lends_pmu_to_guests(void);
