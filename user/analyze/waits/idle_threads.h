/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the threads that take part in the work from those that merely stand by. */
#pragma once

#include "analyze/thread_table.h"

/* A workload records how each thread has spent its time. */
struct workload *workload_new(struct thread_table *threads);
void workload_free(struct workload *workload);

/* Call for each resolved scheduling interval. */
void workload_add(struct workload *workload, const struct resolved_sample *resolved);
/* Call after the last scheduling interval. Sets is_idle in the thread table. */
void workload_mark_idle(struct workload *workload);
