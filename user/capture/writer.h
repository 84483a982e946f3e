/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a capture's facts, timeline and checkpoints, and makes the streams for its samples. */
#pragma once

#include "capture/file/stream.h"
#include "capture/timeline/timeline.h"

/* The smallest limit that leaves room for samples beside the header, the facts and the end. */
#define CAPTURE_MIN_LIMIT (32 * KIB)
#define CAPTURE_MIN_WRAP_LIMIT (256 * KIB)

/* For one thread, except where noted. */
struct capture_writer;

struct capture_writer *capture_writer_new(struct capture_sink sink, struct capture_limit limit);
void capture_writer_free(struct capture_writer *writer);

/* A fact, or the next record of the timeline; one that is late gets its predecessor's time. */
void capture_write(struct capture_writer *writer, const struct record *record);

/*
 * Sends what was written to the sink, and promises that the timeline is whole up to @settled_ns.
 * If the capture is cut off, later samples get no user-space names. Call it at least once a second,
 * after flushing the streams, and whenever the disk should not have to wait that long (when
 * wrapping: on every turn in which capture_writer_wants_flush()). It writes nothing if neither the
 * writer nor a stream has anything new.
 */
void capture_writer_flush(struct capture_writer *writer, u64 settled_ns);
bool capture_writer_wants_flush(const struct capture_writer *writer);

/*
 * Near a limit, samples are held back so that none is stored without its names. Call this after
 * each flush that has the facts for all that the streams have flushed; it writes those of the flush
 * before. While the writer is tight, flush sooner, or the limit costs many samples.
 */
void capture_writer_release(struct capture_writer *writer);
bool capture_writer_is_tight(struct capture_writer *writer);
/* The samples that were held back, and then did not fit. */
u64 capture_writer_dropped(const struct capture_writer *writer);

/* The bytes of generated code that a wrapping file has let go since the last call. */
u64 capture_writer_take_freed_code(struct capture_writer *writer);

/* Flushes, then writes the end and the index. Flush the streams first. */
void capture_writer_close(struct capture_writer *writer, const struct record_end *end);

/* The state after the records written so far, with about two seconds of history. */
const struct timeline *capture_writer_timeline(const struct capture_writer *writer);
/* Any thread. The limit is reached: samples are being dropped, so close the capture. */
bool capture_writer_is_full(const struct capture_writer *writer);
/* Any thread. The size of the file once the sinks have caught up. */
u64 capture_writer_size(const struct capture_writer *writer);

struct capture_stream *capture_stream_new(struct capture_writer *writer, struct capture_sink sink);
/* A stream that takes scheduling intervals and their losses, and no samples. */
struct capture_stream *capture_stream_new_for_intervals(struct capture_writer *writer,
							struct capture_sink sink);
