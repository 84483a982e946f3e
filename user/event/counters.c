// SPDX-License-Identifier: GPL-2.0-only
#include "event/counters.h"
#include "event/selector.h"
#include "event/vendor_table.h"

#define CODE (SELECTOR_EVENT | SELECTOR_UMASK)
/* Most events that cannot use every counter can use these four. */
#define LOW_COUNTERS 0xf
#define AMD_EVENT(number) (((number)&0xffULL) | ((number)&0xf00ULL) << 24)
#define EVENTS(first, last, counters)                                                         \
	{                                                                                     \
		AMD_EVENT(0xfff), AMD_EVENT(first), AMD_EVENT(last), LIMIT_COUNTERS, counters \
	}
#define EVENT(event, counters) EVENTS(event, event, counters)

/* Core 2 and Bulldozer have no vendor's table. These rules follow the kernel's arch/x86/events. */
static const struct code_rule core2[] = {
	EVENT(0x10, 0x1), EVENTS(0x11, 0x13, 0x2), EVENT(0x14, 0x1), EVENT(0x18, 0x1),
	EVENT(0x19, 0x2), EVENT(0xa1, 0x1),	   EVENT(0xc9, 0x1), EVENT(0xcb, 0x1),
};

/* Allows some events fewer counters than they could use, so that no exceptions are needed. */
static const struct code_rule bulldozer[] = {
	EVENTS(0x000, 0x01f, 0x8),	   EVENTS(0x02d, 0x02e, 0x8), EVENT(0x08f, 0x1),
	EVENTS(0x0c0, 0x0cf, ANY_COUNTER), EVENTS(0x187, 0x188, 0x1), EVENT(0x1c0, 0x38),
	EVENTS(0x020, 0xfff, 0x7),
};

static bool is_core2(const struct core *core)
{
	return core->family == 6 && (core->model == 0x0f || core->model == 0x16 ||
				     core->model == 0x17 || core->model == 0x1d);
}

bool core_counts_slots(const struct core *core)
{
	const struct vendor_table *table = vendor_table_find(core);

	if (table)
		return vendor_event_find(table, "TOPDOWN.SLOTS");
	return core->kind == CORE_MAIN && !is_core2(core);
}

static struct code_rule rule_find(const struct code_rule *rules, size_t count, u64 selector)
{
	for (size_t i = 0; i < count; i++) {
		u64 bits = selector & rules[i].mask;

		if (bits >= rules[i].first && bits <= rules[i].last)
			return rules[i];
	}
	return (struct code_rule){ .limit = LIMIT_COUNTERS, .counters = ANY_COUNTER };
}

/* A code that the table lacks gets the counters that all the most similar codes can use. */
static u32 vendor_counters(const struct vendor_table *table, u64 selector)
{
	static const u64 masks[] = { UINT64_MAX, CODE, SELECTOR_EVENT };
	u32 counters = ANY_COUNTER;
	bool has_match = false;

	for (size_t i = 0; i < G_N_ELEMENTS(masks) && !has_match; i++) {
		array_for_each(const struct vendor_event, event, table->events) {
			if (!event->counters || ((event->selector ^ selector) & masks[i]))
				continue;
			counters &= event->counters;
			has_match = true;
		}
	}
	return has_match ? counters : LOW_COUNTERS;
}

/* Intel promises its architectural events on every general counter of every model. */
static bool is_architectural(u64 selector)
{
	static const u16 codes[] = {
		0x003c, 0x00c0, 0x013c, 0x4f2e, 0x412e, 0x00c4, 0x00c5, 0x01a4
	};

	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
		if (selector == codes[i])
			return true;
	return false;
}

static const char *intel_general_choose(const struct core *core, struct event_code *code)
{
	const struct vendor_table *table = vendor_table_find(core);
	struct code_rule rule;

	if (!table && !is_core2(core) && !is_architectural(code->selector & CODE))
		return "may work on some counters only, and blip does not know this model's rules";
	if (!table) {
		code->general = rule_find(core2, G_N_ELEMENTS(core2), code->selector).counters;
		return NULL;
	}
	rule = rule_find((const void *)table->rules->data, table->rules->len, code->selector);
	if (rule.limit == LIMIT_SECOND_REGISTER)
		return NEEDS_SECOND_REGISTER;
	if (rule.limit == LIMIT_SIBLING)
		return "disturbs the sibling thread's counters unless the kernel schedules it";
	code->general = rule.counters & vendor_counters(table, code->selector);
	return code->general ? NULL : "has no counter that both Intel's table and the kernel allow";
}

static const char *intel_choose(const struct core *core, struct event_code *code)
{
	u64 selector = code->selector;

	if (selector & SELECTOR_INTEL_HIGH)
		return "has filter bits that only the kernel's driver programs";
	if (!(selector & SELECTOR_EVENT)) {
		if (selector < SELECTOR_INTEL_FIXED(0) || selector > SELECTOR_INTEL_FIXED(15))
			return "stands for no counter that the direct driver programs";
		code->fixed = 1U << ((selector >> 8) - 1);
		return NULL;
	}
	if (!is_architectural(selector))
		return intel_general_choose(core, code);

	code->general = ANY_COUNTER;
	if (selector == SELECTOR_INTEL_INSTRUCTIONS)
		code->fixed = 1U << 0;
	if (selector == SELECTOR_INTEL_CYCLES)
		code->fixed = 1U << 1;
	return NULL;
}

static const char *amd_choose(const struct core *core, struct event_code *code)
{
	/* Zen's retired floating-point operations add more in a cycle than one counter can. */
	if (core->family >= 0x17 && (code->selector & AMD_EVENT(0xfff)) == AMD_EVENT(0x003))
		return "needs a pair of counters, which only the kernel's driver forms";
	code->general = ANY_COUNTER;
	if (core->family == 0x15)
		code->general =
			rule_find(bulldozer, G_N_ELEMENTS(bulldozer), code->selector).counters;
	return NULL;
}

const char *counters_choose(const struct core *core, struct event_code *code)
{
	switch (core->vendor) {
	case PMU_VENDOR_INTEL:
		return intel_choose(core, code);
	case PMU_VENDOR_AMD:
		return amd_choose(core, code);
	case PMU_VENDOR_ARM:
		code->general = ANY_COUNTER;
		code->fixed = code->selector == SELECTOR_ARM_CYCLES;
		return NULL;
	default:
		return "cannot be programmed on this vendor's processors";
	}
}
