/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the threads that take part in the work from those that merely stand by. */
#pragma once

#include "analyze/scan.h"

struct workload *workload_new(struct scan *scan);
void workload_free(struct workload *workload);

/* For each stint, once it is resolved. */
void workload_add(struct workload *workload, const struct resolved_sample *resolved);
/* After the last. */
void workload_judge(struct workload *workload);

/* For an id in the cast. No thread is idle before the judging, or if no stints were read. */
bool thread_is_idle(const struct scan *scan, u32 thread);
