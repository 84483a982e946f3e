/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/* wanted(), unwanted() and other() each work for some milliseconds of CPU time. */

#include <time.h>

static inline double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define WORK_DEFINE(name, constant)                                 \
	static __attribute__((noinline, used)) void name(double ms) \
	{                                                           \
		unsigned long x = 1;                                \
                                                                    \
		for (double end = cpu_ms() + ms; cpu_ms() < end;) { \
			for (int turn = 0; turn < 50000; turn++) {  \
				x = x * x + (constant);             \
				__asm__ volatile("" : "+r"(x));     \
			}                                           \
		}                                                   \
	}

WORK_DEFINE(wanted, 1)
WORK_DEFINE(unwanted, 3)
WORK_DEFINE(other, 5)
