/* SPDX-License-Identifier: GPL-2.0-only */
/* The bit fields of a selector, the number that tells a counter what to count. */
#pragma once

#define SELECTOR_EVENT 0xffULL
#define SELECTOR_UMASK 0xff00ULL
#define SELECTOR_EDGE (1ULL << 18)
#define SELECTOR_ANY_THREAD (1ULL << 21) /* Intel */
#define SELECTOR_INVERT (1ULL << 23)
#define SELECTOR_CMASK 0xff000000ULL
#define SELECTOR_AMD_EVENT_HIGH (0xfULL << 32)
/* The two transaction filters, compare-equal and the second unit mask. */
#define SELECTOR_INTEL_HIGH (0x3ULL << 32 | 1ULL << 36 | 0xffULL << 40)
#define SELECTOR_ARM_EVENT 0xffffULL

#define SELECTOR_X86 \
	(SELECTOR_EVENT | SELECTOR_UMASK | SELECTOR_EDGE | SELECTOR_INVERT | SELECTOR_CMASK)

/* USR, OS, INT and EN: part of the codes that libpfm and manuals print, but the driver's to set. */
#define SELECTOR_X86_CONTROL 0x530000ULL

#define SELECTOR_INTEL_FIXED(counter) (((counter) + 1ULL) << 8)
#define SELECTOR_INTEL_CYCLES 0x003cULL
#define SELECTOR_INTEL_INSTRUCTIONS 0x00c0ULL
#define SELECTOR_INTEL_SLOTS 0x01a4ULL
#define SELECTOR_ARM_CYCLES 0x11ULL

/* perf's config for PERF_TYPE_HW_CACHE. */
#define CACHE_CONFIG(cache, operation, result)                                   \
	(PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
	 PERF_COUNT_HW_CACHE_RESULT_##result << 16)
