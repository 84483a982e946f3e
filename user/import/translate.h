/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a capture from perf's records, which it is given one by one. */
#pragma once

#include "import/tasks.h"
#include "perf/sample.h"

struct translation {
	struct perf_info info;
	struct recorded_kernel kernel;
	struct task_log tasks;
	struct capture_writer *writer;
	struct capture_stream *stream;
	struct sample_decoder decoder;
	struct table counts;	/* by counter, the last total that was read, plus 1 */
	struct table throttles; /* by counter, when its last throttle began */

	u64 first_ns;
	u64 last_ns;
	u64 round_ns;	 /* the latest time before the last round ended */
	u64 released_ns; /* task records are written up to this time */
	u64 ticks;	 /* a count that replaces the time where perf recorded none */
	u64 lost_count;	 /* of the records that the rings had no room for */
	u64 unreadable_count;
};

struct translation *translation_new(struct capture_sink sink, struct recorded_files files);
void translation_free(struct translation *translation);

/* A failure's message completes "cannot read NAME: ...". */
bool translation_take(struct translation *translation, struct perf_record record, GError **error);
/* @flaw says why the records ended early, or is NULL. */
bool translation_finish(struct translation *translation, const char *flaw, GError **error);
