/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of events that need no model's table: perf's, and the architectures' own. */
#pragma once

#include "event/event.h"

#define ON_INTEL (1U << PMU_VENDOR_INTEL)
#define ON_AMD (1U << PMU_VENDOR_AMD)
#define ON_ARM (1U << PMU_VENDOR_ARM)
#define ON_X86 (ON_INTEL | ON_AMD | 1U << PMU_VENDOR_UNKNOWN)
#define ON_ANY (ON_X86 | ON_ARM)

#ifdef __aarch64__
#define ON_THIS_ARCHITECTURE ON_ARM
#else
#define ON_THIS_ARCHITECTURE ON_X86
#endif

/* A name that needs no model's table. */
struct builtin {
	const char *name;
	u32 vendors;
	u32 perf_type;
	u64 config; /* with PERF_TYPE_RAW, the selector of the only vendor */
	const char *description;
};

/* Both arrays end with an entry that has no name. */
extern const struct builtin generic_builtins[];
extern const struct builtin architectural_builtins[];

/* Ignores letter case, and takes a colon for a dot. */
const struct builtin *builtin_find(const char *name, u32 vendors);
struct event builtin_event(const struct builtin *builtin);
