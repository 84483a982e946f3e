/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <time.h>

#define KEPT __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define BARRIER() __asm__ volatile("" ::: "memory")

static inline long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Repeats the statement that follows for about @ms of CPU time. */
#define FOR_CPU_MS(ms, batch)                                       \
	for (long until_ms = cpu_ms() + (ms); cpu_ms() < until_ms;) \
		for (long round = 0; round < (batch); round++)

#define WORK(ms) FOR_CPU_MS(ms, 300000) BARRIER()
