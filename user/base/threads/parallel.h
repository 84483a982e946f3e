/* SPDX-License-Identifier: GPL-2.0-only */
/* Spreads numbered jobs over the CPUs that the process may use. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Fewer than it may run on, if it is short of address space. */
u32 usable_cpu_count(void);

/*
 * Runs the jobs from 0 to @count - 1, which start in that order, and waits for them. The caller's
 * thread takes part, so it does not matter if others are refused.
 */
void parallel_run(u32 count, void (*run)(void *context, u32 job), void *context);
/* The same for jobs that each append a piece of text. The pieces are written in their order. */
void parallel_print(FILE *out, u32 count,
		    void (*spell)(void *context, u32 job, struct buffer *piece), void *context);
