/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/sched/switches.h"

/* Reads the rings of a feed in the order of time, and notices where one was full. */
struct switch_merge;

struct switch_merge *switch_merge_new(struct switch_feed *feed);
void switch_merge_free(struct switch_merge *merge);

/*
 * @until_ns must be from before the call. Whatever has caused a record up to then is in the rings
 * too, so no switch is taken before the one that it follows.
 */
void switch_merge_feed(struct switch_merge *merge, struct thread_states *states, u64 until_ns);
