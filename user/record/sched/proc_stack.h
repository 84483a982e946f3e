/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds through /proc where a blocked thread waits, without stopping it. */
#pragma once

#include "capture/types/record.h"

/* Freed with g_free(). */
struct proc_stack;

struct proc_stack *proc_stack_new(enum call_graph call_graph, u32 stack_size);

/*
 * Sets the address, stack, kind and argument of @wait, whose sample names the thread. They hold
 * until the next call. False if the thread runs, or may not be looked at.
 */
bool proc_stack_read(struct proc_stack *proc_stack, struct record_sched_interval *wait);
