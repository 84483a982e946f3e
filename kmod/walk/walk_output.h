/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the current task's walk into a record, in any context. */
#pragma once

#include "ring.h"
#include "stack.h"

/* Process context. A ring needs this before any walk is written to it. Again is harmless. */
int walk_prepare_ring(struct ring *ring, unsigned int cpu);

/* As stack_write(), for a plan with a walker: then also the walk's output. It is in @ring. */
void *walk_write_with_stack(const struct stack_plan *plan, struct ring *ring, void *to,
			    void *limit);
