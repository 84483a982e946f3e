/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns a worker's snapshots into chains of return addresses on their way to its stream. A sample
 * whose rules or mappings are still to come waits in a queue. What cannot
 * be finished there in time is pruned, and left for the reader.
 */
#pragma once

#include "capture/file/stream.h"
#include "record/unwind/live_code.h"

/* For one thread, whose @loop it uses. */
struct live_unwinder;

struct live_unwinder *live_unwinder_new(struct live_code *code, struct capture_stream *stream,
					struct loop *loop);
void live_unwinder_free(struct live_unwinder *unwinder);

/* The arguments may point into a ring. */
void live_unwinder_add_sample(struct live_unwinder *unwinder, const struct sample *sample);
void live_unwinder_add_interval(struct live_unwinder *unwinder, const struct record *record);
/* After each batch of them: takes in answers, writes what is finished, and asks for the rest. */
void live_unwinder_tend(struct live_unwinder *unwinder);
/* Sends the questions that it has gathered, however few they are. */
void live_unwinder_hurry(struct live_unwinder *unwinder);

/* Marks all that it has been given so far. */
void live_unwinder_mark(struct live_unwinder *unwinder);
/* Whether all of that is in the stream. From @deadline_ns on, it sees to that by pruning. */
bool live_unwinder_reach_mark(struct live_unwinder *unwinder, u64 deadline_ns);
