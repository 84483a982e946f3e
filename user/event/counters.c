// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which counters can count an event. On the wrong one it counts nothing, or something else, without
 * any fault. libpfm keeps this to itself; the facts are those of the kernel's arch/x86/events.
 */
#include "event/counters.h"
#include "event/selector.h"

#define ANY_COUNTER UINT32_MAX
#define KERNEL_ONLY 0
#define ANY_UMASK (-1)

/* The first that matches an event holds. A list ends with a rule whose @last_event is 0. */
struct rule {
	u16 first_event;
	u16 last_event;
	int umask;
	u32 counters;
};

#define EVENTS(first, last, counters)            \
	{                                        \
		first, last, ANY_UMASK, counters \
	}
#define EVENT(event, counters) EVENTS(event, event, counters)
#define UMASK(event, umask, counters)         \
	{                                     \
		event, event, umask, counters \
	}

static const struct rule unconstrained[] = { {} };

static const struct rule core2[] = {
	EVENT(0x10, 0x1), EVENTS(0x11, 0x13, 0x2), EVENT(0x14, 0x1),
	EVENT(0x18, 0x1), EVENT(0x19, 0x2),	   EVENT(0xa1, 0x1),
	EVENT(0xc9, 0x1), EVENT(0xcb, 0x1),	   {},
};

static const struct rule nehalem[] = {
	EVENTS(0x40, 0x43, 0x3), EVENT(0x48, 0x3), EVENT(0x4e, 0x3),
	EVENT(0x51, 0x3),	 EVENT(0x63, 0x3), {},
};

static const struct rule westmere[] = {
	EVENT(0x51, 0x3), EVENT(0x60, 0x1), EVENT(0x63, 0x3), EVENT(0xb3, 0x1), {},
};

/* Up to Haswell, events 0xd0 to 0xd3 leak into the sibling thread's counter of the same number. */
static const struct rule sandy_bridge[] = {
	EVENT(0x48, 0x4),
	UMASK(0xa3, 0x02, 0x4),
	UMASK(0xa3, 0x06, 0x4),
	EVENT(0xa3, 0xf),
	UMASK(0xc0, 0x01, 0x2),
	EVENT(0xcd, 0x8),
	EVENTS(0xd0, 0xd3, KERNEL_ONLY),
	{},
};

static const struct rule ivy_bridge[] = {
	UMASK(0x48, 0x01, 0x4), UMASK(0x79, 0x02, 0xf),		 UMASK(0x9c, 0x01, 0xf),
	UMASK(0xa3, 0x08, 0x4), UMASK(0xa3, 0x0c, 0x4),		 EVENT(0xa3, 0xf),
	UMASK(0xc0, 0x01, 0x2), EVENTS(0xd0, 0xd3, KERNEL_ONLY), {},
};

static const struct rule haswell[] = {
	UMASK(0x48, 0x01, 0x4),		 UMASK(0xa3, 0x04, 0xf),
	UMASK(0xa3, 0x08, 0x4),		 UMASK(0xa3, 0x0c, 0x4),
	UMASK(0xc0, 0x01, 0x2),		 EVENT(0xcd, 0x8),
	EVENTS(0xd0, 0xd3, KERNEL_ONLY), {},
};

static const struct rule broadwell[] = {
	UMASK(0x48, 0x01, 0x4), UMASK(0xa3, 0x08, 0x4),	 UMASK(0xa3, 0x0c, 0x4),
	EVENT(0xcd, 0xf),	EVENTS(0xd0, 0xd2, 0xf), {},
};

static const struct rule skylake[] = {
	UMASK(0xc0, 0x01, 0x2), EVENT(0xc6, 0xf), EVENT(0xcd, 0xf), EVENTS(0xd0, 0xd2, 0xf), {},
};

static const struct rule ice_lake[] = {
	EVENTS(0x03, 0x0a, 0xf),
	EVENTS(0x1f, 0x28, 0xf),
	EVENT(0x32, 0xf),
	EVENTS(0x48, 0x56, 0xf),
	EVENTS(0x60, 0x8b, 0xf),
	UMASK(0xa3, 0x04, ANY_COUNTER),
	UMASK(0xa3, 0x10, ANY_COUNTER),
	UMASK(0xa3, 0x14, ANY_COUNTER),
	EVENT(0xa3, 0xf),
	EVENTS(0xa8, 0xb0, 0xf),
	EVENTS(0xb7, 0xbd, 0xf),
	EVENTS(0xd0, 0xe6, 0xf),
	EVENTS(0xef, 0xf4, 0xf),
	{},
};

static const struct rule golden_cove[] = {
	EVENT(0x2e, ANY_COUNTER), EVENT(0x3c, ANY_COUNTER), EVENTS(0x01, 0x8f, 0xf),
	UMASK(0xa3, 0x01, 0xf),	  UMASK(0xa3, 0x02, 0xf),   UMASK(0xa3, 0x08, 0xf),
	UMASK(0xa4, 0x04, 0x1),	  UMASK(0xa4, 0x08, 0x1),   UMASK(0xcd, 0x02, 0x1),
	EVENT(0xce, 0x1),	  EVENTS(0xd0, 0xdf, 0xf),  {},
};

static const struct rule lion_cove[] = {
	EVENT(0x20, 0xf),
	UMASK(0x2a, 0x01, 0xf),
	UMASK(0x2b, 0x01, 0xf),
	UMASK(0x48, 0x01, 0x4),
	UMASK(0x75, 0x01, 0x4),
	UMASK(0xa3, 0x08, 0x4),
	UMASK(0xa3, 0x0c, 0x4),
	UMASK(0xa4, 0x04, 0x1),
	UMASK(0xa4, 0x08, 0x1),
	UMASK(0xa4, 0x10, 0x8),
	UMASK(0xb1, 0x01, 0x8),
	UMASK(0xcd, 0x01, 0x3fc),
	UMASK(0xcd, 0x02, 0x3),
	UMASK(0xd0, 0x87, ANY_COUNTER),
	EVENTS(0xd0, 0xdf, 0xf),
	UMASK(0xe0, 0x00, 0xf),
	{},
};

/* A subset of what each event allows, which spares the exceptions. */
static const struct rule bulldozer[] = {
	EVENTS(0x000, 0x01f, 0x8), EVENTS(0x02d, 0x02e, 0x8),
	EVENT(0x08f, 0x1),	   EVENTS(0x0c0, 0x0cf, ANY_COUNTER),
	EVENTS(0x187, 0x188, 0x1), EVENT(0x1c0, 0x38),
	EVENTS(0x020, 0xfff, 0x7), {},
};

/* Retired floating-point operations add more per cycle than one counter can, and take a pair. */
static const struct rule zen[] = { EVENT(0x003, KERNEL_ONLY), {} };

static const struct generation {
	const struct rule *rules;
	bool counts_slots;
	u8 models[32]; /* of family 6; a hybrid part is listed under its main cores */
} intel_generations[] = {
	{ core2, false, { 0x0f, 0x16, 0x17, 0x1d } },
	{ nehalem, false, { 0x1a, 0x1e, 0x1f, 0x2e } },
	{ westmere, false, { 0x25, 0x2c, 0x2f } },
	{ sandy_bridge, false, { 0x2a, 0x2d } },
	{ ivy_bridge, false, { 0x3a, 0x3e } },
	{ haswell, false, { 0x3c, 0x3f, 0x45, 0x46 } },
	{ broadwell, false, { 0x3d, 0x47, 0x4f, 0x56 } },
	{ skylake, false, { 0x4e, 0x55, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ ice_lake, true, { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 } },
	{ golden_cove,
	  true,
	  { 0x8f, 0x97, 0x9a, 0xaa, 0xac, 0xad, 0xae, 0xb5, 0xb7, 0xba, 0xbf, 0xcf } },
	{ lion_cove, true, { 0xbd, 0xc5, 0xc6 } },
	/* Atom and Xeon Phi */
	{ unconstrained, false, { 0x1c, 0x26, 0x27, 0x35, 0x36, 0x37, 0x4a, 0x4c, 0x4d, 0x57, 0x5a,
				  0x5c, 0x5f, 0x7a, 0x85, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xbe } },
};

/* NULL for a model that is newer than the table. */
static const struct generation *intel_generation(const struct core *core)
{
	static const struct generation efficient = { .rules = unconstrained };

	if (core->kind == CORE_EFFICIENT)
		return &efficient;
	for (size_t i = 0; core->family == 6 && i < G_N_ELEMENTS(intel_generations); i++)
		for (const u8 *model = intel_generations[i].models; *model; model++)
			if (*model == core->model)
				return &intel_generations[i];
	return NULL;
}

bool core_counts_slots(const struct core *core)
{
	const struct generation *generation = intel_generation(core);

	return !generation || generation->counts_slots;
}

static u32 rules_apply(const struct rule *rule, u64 selector)
{
	u64 event = (selector & SELECTOR_EVENT) | (selector & SELECTOR_AMD_EVENT_HIGH) >> 24;
	int umask = (int)((selector & SELECTOR_UMASK) >> 8);

	for (; rule->last_event; rule++)
		if (event >= rule->first_event && event <= rule->last_event &&
		    (rule->umask == ANY_UMASK || rule->umask == umask))
			return rule->counters;
	return ANY_COUNTER;
}

/* Intel promises these on every general counter of every model. */
static bool is_architectural(u64 selector)
{
	static const u16 codes[] = {
		0x003c, 0x00c0, 0x013c, 0x4f2e, 0x412e, 0x00c4, 0x00c5, 0x01a4
	};

	for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
		if ((selector & (SELECTOR_EVENT | SELECTOR_UMASK)) == codes[i])
			return true;
	return false;
}

static const char *intel_choose(const struct core *core, struct event_code *code)
{
	const struct generation *generation = intel_generation(core);
	u64 selector = code->selector;

	if (selector & SELECTOR_INTEL_HIGH)
		return "has filter bits that only the kernel's driver programs";
	if (!(selector & SELECTOR_EVENT)) {
		if (selector < SELECTOR_INTEL_FIXED(0) || selector > SELECTOR_INTEL_FIXED(15))
			return "stands for no counter that the direct driver programs";
		code->fixed = 1U << ((selector >> 8) - 1);
		return NULL;
	}
	if (!generation && !is_architectural(selector))
		return "may work on some counters only, and blip does not know this model's rules";

	code->general = generation ? rules_apply(generation->rules, selector) : ANY_COUNTER;
	if (selector == SELECTOR_INTEL_INSTRUCTIONS)
		code->fixed = 1U << 0;
	if (selector == SELECTOR_INTEL_CYCLES)
		code->fixed = 1U << 1;
	return code->general ?
		       NULL :
		       "disturbs the sibling thread's counters unless the kernel schedules it";
}

static const char *amd_choose(const struct core *core, struct event_code *code)
{
	const struct rule *rules = core->family == 0x15 ? bulldozer : unconstrained;

	code->general = rules_apply(core->family >= 0x17 ? zen : rules, code->selector);
	return code->general ? NULL :
			       "needs a pair of counters, which only the kernel's driver forms";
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
