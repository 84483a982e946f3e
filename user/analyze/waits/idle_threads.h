/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the threads that take part in the work from those that merely stand by. */
#pragma once

#include "analyze/thread_table.h"

/* How each thread has spent its time. */
struct workload *workload_new(struct thread_table *threads);
void workload_free(struct workload *workload);

/* For each resolved interval. */
void workload_add(struct workload *workload, const struct resolved_sample *resolved);
/* After the last: sets is_idle in the thread table. */
void workload_mark_idle(struct workload *workload);
