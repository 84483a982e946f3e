/* SPDX-License-Identifier: GPL-2.0-only */
/* wanted(), unwanted() and other() each work for some milliseconds of CPU time. */
#pragma once

#include "../work.h"

#define WORKER(name, constant)                     \
	static KEPT void name(double ms)           \
	{                                          \
		FOR_CPU_MS(ms, 1)                  \
			MULTIPLY(50000, constant); \
	}

WORKER(wanted, 1)
WORKER(unwanted, 3)
WORKER(other, 5)
