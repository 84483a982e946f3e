/* SPDX-License-Identifier: GPL-2.0-only */
/* Merges the rings of context switches by time, and notices where one was full. */
#pragma once

#include "record/sched/switch_reader.h"

struct switch_merge;

struct switch_merge *switch_merge_new(struct switch_reader *reader);
void switch_merge_free(struct switch_merge *merge);

/*
 * Passes the records up to @until_ns to @states, in the order of time. @until_ns must be from
 * before the call: then the cause of every such record is in the rings too, so no switch is taken
 * before the one that it follows.
 */
void switch_merge_until(struct switch_merge *merge, struct thread_states *states, u64 until_ns);
