// SPDX-License-Identifier: GPL-2.0-only
/* Turns an event into the code that perf or the module programs on one kind of core. */
#include "base/error.h"
#include "event/counters.h"
#include "event/selector.h"

#define HW(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define CACHE(cache, result) PERF_TYPE_HW_CACHE, CACHE_CONFIG(cache, READ, result)

enum code_set {
	CODES_INTEL,
	CODES_K7,
	CODES_ZEN1,
	CODES_ZEN2,
	CODES_ZEN4,
	CODES_ARM,
	CODE_SET_COUNT,
};

/* What the kernel makes of perf's generic events, so that every source counts the same. */
static const struct generic {
	u32 type;
	u64 config;
	u64 selectors[CODE_SET_COUNT]; /* 0 where there is none */
} generics[] = {
	{ HW(CPU_CYCLES), { 0x003c, 0x0076, 0x0076, 0x0076, 0x0076, 0x11 } },
	{ HW(INSTRUCTIONS), { 0x00c0, 0x00c0, 0x00c0, 0x00c0, 0x00c0, 0x08 } },
	{ HW(CACHE_REFERENCES), { 0x4f2e, 0x077d, 0xff60, 0xff60, 0xff60, 0x04 } },
	{ HW(CACHE_MISSES), { 0x412e, 0x077e, 0x0964, 0x0964, 0x0964, 0x03 } },
	{ HW(BRANCH_INSTRUCTIONS), { 0x00c4, 0x00c2, 0x00c2, 0x00c2, 0x00c2, 0x21 } },
	{ HW(BRANCH_MISSES), { 0x00c5, 0x00c3, 0x00c3, 0x00c3, 0x00c3, 0x10 } },
	{ HW(BUS_CYCLES), { 0x013c, 0, 0, 0, 0, 0x1d } },
	{ HW(STALLED_CYCLES_FRONTEND), { 0, 0x00d0, 0x0287, 0x00a9, 0x00a9, 0x23 } },
	{ HW(STALLED_CYCLES_BACKEND), { 0, 0x00d1, 0x0187, 0, 0, 0x24 } },
	{ HW(REF_CPU_CYCLES), { SELECTOR_INTEL_FIXED(2), 0, 0, 0, 0x100000120, 0 } },
	{ CACHE(L1D, ACCESS), { [CODES_ARM] = 0x04 } },
	{ CACHE(L1D, MISS), { [CODES_ARM] = 0x03 } },
	{ CACHE(L1I, ACCESS), { [CODES_ARM] = 0x14 } },
	{ CACHE(L1I, MISS), { [CODES_ARM] = 0x01 } },
	{ CACHE(LL, ACCESS), { [CODES_ARM] = 0x36 } },
	{ CACHE(LL, MISS), { [CODES_ARM] = 0x37 } },
	{ CACHE(DTLB, ACCESS), { [CODES_ARM] = 0x25 } },
	{ CACHE(DTLB, MISS), { [CODES_ARM] = 0x05 } },
	{ CACHE(ITLB, ACCESS), { [CODES_ARM] = 0x26 } },
	{ CACHE(ITLB, MISS), { [CODES_ARM] = 0x02 } },
	{ CACHE(BPU, ACCESS), { [CODES_ARM] = 0x12 } },
	{ CACHE(BPU, MISS), { [CODES_ARM] = 0x10 } },
};

static const struct vendor {
	const char *name;
	u64 selector_fields;
} vendors[] = {
	[PMU_VENDOR_UNKNOWN] = { "this vendor's", UINT64_MAX },
	[PMU_VENDOR_INTEL] = { "Intel", SELECTOR_X86 | SELECTOR_ANY_THREAD | SELECTOR_INTEL_HIGH },
	[PMU_VENDOR_AMD] = { "AMD", SELECTOR_X86 | SELECTOR_AMD_EVENT_HIGH },
	[PMU_VENDOR_ARM] = { "Arm", SELECTOR_ARM_EVENT },
};

static enum code_set amd_code_set(const struct core *core)
{
	bool is_zen3 = core->model < 0x10 || (core->model >= 0x20 && core->model < 0x60);

	if (core->family < 0x17)
		return CODES_K7;
	if (core->family == 0x17)
		return core->model < 0x30 || (core->model & 0xf0) == 0x50 ? CODES_ZEN1 : CODES_ZEN2;
	if (core->family == 0x18)
		return CODES_ZEN1;
	return core->family == 0x19 && is_zen3 ? CODES_ZEN2 : CODES_ZEN4;
}

/* 0 if blip knows none. */
static u64 generic_selector(const struct event *event, const struct core *core)
{
	enum code_set set = core->vendor == PMU_VENDOR_ARM ? CODES_ARM : CODES_INTEL;

	if (core->vendor == PMU_VENDOR_UNKNOWN)
		return 0;
	if (core->vendor == PMU_VENDOR_AMD)
		set = amd_code_set(core);
	for (size_t i = 0; i < G_N_ELEMENTS(generics); i++)
		if (generics[i].type == event->perf_type &&
		    generics[i].config == event->perf_config)
			return generics[i].selectors[set];
	return 0;
}

/* Gives a fixed counter's code as the ordinary one where the kernel would count nothing for it. */
static u64 intel_selector(u64 selector, const struct core *core)
{
	u64 code = selector & (SELECTOR_EVENT | SELECTOR_UMASK);

	if (code == SELECTOR_INTEL_FIXED(1))
		return selector - code + SELECTOR_INTEL_CYCLES;
	if (code == SELECTOR_INTEL_FIXED(0) && !core_counts_slots(core))
		return selector - code + SELECTOR_INTEL_INSTRUCTIONS;
	return selector;
}

static bool is_missing_slots(const struct event *event, u64 selector, const struct core *core)
{
	bool named = event->vendor == PMU_VENDOR_INTEL && g_str_has_prefix(event->name, "TOPDOWN.");

	return (selector == SELECTOR_INTEL_FIXED(3) ||
		(named && selector == SELECTOR_INTEL_SLOTS)) &&
	       !core_counts_slots(core);
}

static bool fail_missing(const struct event *event, const struct core *core, GError **error)
{
	if (!core->perf_type && core->kind == CORE_MAIN)
		return fail(error, "this processor cannot count %s; see 'blip list'", event->name);
	return fail(error, "the %s cores cannot count %s; leave them out with --cpus",
		    core_kind_name(core->kind), event->name);
}

static bool raw_bits(const struct event *event, const struct core *core, struct event_bits *bits,
		     GError **error)
{
	const struct vendor *vendor = &vendors[core->vendor];

	*bits = event->bits[core->kind];
	if (event->vendor != PMU_VENDOR_UNKNOWN && event->vendor != core->vendor)
		return fail(error, "%s is an event of %s processors only; see 'blip list'",
			    event->name, vendors[event->vendor].name);
	if (bits->selector & ~vendor->selector_fields)
		return fail(error, "%s sets bits that %s counters do not have (0x%" PRIx64 ")",
			    event->name, vendor->name, bits->selector & ~vendor->selector_fields);
	if (core->vendor == PMU_VENDOR_INTEL) {
		bits->selector = intel_selector(bits->selector, core);
		bits->exists &= !is_missing_slots(event, bits->selector, core);
	}
	return bits->exists || fail_missing(event, core, error);
}

bool event_to_perf(const struct event *event, const struct core *core, struct perf_event_attr *attr,
		   GError **error)
{
	struct event_bits bits = { .selector = event->perf_config };

	attr->type = event->perf_type;
	if (event->perf_type == PERF_TYPE_RAW) {
		if (!raw_bits(event, core, &bits, error))
			return false;
		attr->type = core->perf_type ?: PERF_TYPE_RAW;
	} else if (event_needs_pmu(event)) {
		bits.selector |= (u64)core->perf_type << PERF_PMU_TYPE_SHIFT;
	}
	attr->config = bits.selector;
	attr->config1 = bits.extra;
	attr->exclude_user = !event->in_user;
	attr->exclude_kernel = !event->in_kernel;
	attr->exclude_hv = !event->in_user || !event->in_kernel;
	attr->precise_ip = event->precision == PRECISION_ANY ? 0 : 2;
	return true;
}

bool event_to_direct(const struct event *event, const struct core *core, struct event_code *code,
		     GError **error)
{
	struct event_bits bits = { .selector = generic_selector(event, core) };
	const char *obstacle;

	if (!event_needs_pmu(event))
		return fail(error, "%s is counted by the kernel, not by the PMU", event->name);
	if (event->perf_type != PERF_TYPE_RAW && !bits.selector)
		return fail(error,
			    "only the kernel's driver may have a code for %s on this processor",
			    event->name);
	if (event->perf_type == PERF_TYPE_RAW && !raw_bits(event, core, &bits, error))
		return false;
	if (bits.extra)
		return fail(error, "%s " NEEDS_SECOND_REGISTER, event->name);

	*code = (struct event_code){ .selector = bits.selector };
	obstacle = counters_choose(core, code);
	return !obstacle || fail(error, "%s %s", event->name, obstacle);
}

u64 event_config(const struct event *event, const struct core *core)
{
	const struct event_bits *bits = &event->bits[core->kind];

	if (event->perf_type != PERF_TYPE_RAW)
		return generic_selector(event, core) ?: event->perf_config;
	return event->vendor == PMU_VENDOR_INTEL ? intel_selector(bits->selector, core) :
						   bits->selector;
}

bool event_may_exist(const struct event *event, const struct core *core)
{
	struct event_bits bits;

	if (event->perf_type == PERF_TYPE_HARDWARE)
		return generic_selector(event, core) || core->vendor == PMU_VENDOR_UNKNOWN;
	return event->perf_type != PERF_TYPE_RAW || raw_bits(event, core, &bits, NULL);
}

bool events_count_alike(const struct event *a, const struct event *b)
{
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		if (a->bits[kind].selector != b->bits[kind].selector ||
		    a->bits[kind].extra != b->bits[kind].extra)
			return false;
	return a->perf_type == b->perf_type && a->perf_config == b->perf_config;
}
