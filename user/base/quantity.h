/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads times, sizes, counts and lists of CPUs as users type them. Letter case and spaces do not
 * matter, and a fraction (1.5s) is fine. Anything else, a decimal comma included, is a usage error.
 */
#pragma once

#include "base/types.h"

/* 10us, 5ms, 2s, 15m, 3h, 2d and their longer spellings. Only 0 may lack the unit. */
bool time_parse(const char *text, u64 *ns, GError **error);
/* 512, 64K, 100MB, 2GiB: all powers of 1024. */
bool size_parse(const char *text, u64 *bytes, GError **error);
/* 4000, 4k, 1.8M, 2e6, 0x10: a whole number, with powers of 1000. */
bool count_parse(const char *text, u64 *count, GError **error);
/* A count that may end in Hz: 997, 5kHz. */
bool frequency_parse(const char *text, u64 *hz, GError **error);

/* "1.25 s", "20 us"; for sizes, see g_format_size_full(). */
char *time_format(u64 ns);

#define CPU_LIMIT 8192

struct cpu_list {
	u64 bits[CPU_LIMIT / 64];
};

/* 0,2-5, as in taskset and sysfs. Adds to @cpus. */
bool cpu_list_parse(const char *text, struct cpu_list *cpus, GError **error);

static inline bool cpu_list_has(const struct cpu_list *cpus, u32 cpu)
{
	return cpu < CPU_LIMIT && (cpus->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_list_add(struct cpu_list *cpus, u32 cpu)
{
	cpus->bits[cpu / 64] |= (u64)1 << (cpu % 64);
}
