/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs one thread's samples or scheduling intervals into blocks, and sends those to a sink. */
#pragma once

#include "capture/file/sink.h"
#include "capture/types/record.h"

/* Streams may run side by side. The writer makes them: see capture_stream_new(). */
struct capture_stream;
struct block_allocator;

struct capture_stream *stream_new(struct block_allocator *allocator, struct capture_sink sink,
				  bool is_for_intervals);
void capture_stream_free(struct capture_stream *stream);

/* Cheapest when the samples of one CPU come in runs. Flushes by itself when enough has gathered. */
void capture_stream_sample(struct capture_stream *stream, const struct sample *sample);
/* Call it right after adding @last, which has no stack: adds more like it, far more cheaply. */
void capture_stream_repeat(struct capture_stream *stream, const struct sample *last,
			   struct point_run run);
/* A loss, a throttle or an interval. Those of one thread must come in the order of time. */
void capture_stream_write(struct capture_stream *stream, const struct record *record);
void capture_stream_flush(struct capture_stream *stream);
/* Samples that were given to the stream and did not fit under the limit. */
u64 capture_stream_dropped(const struct capture_stream *stream);
