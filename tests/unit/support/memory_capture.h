/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes captures into memory for the unit tests, and opens them again. */
#pragma once

#include "capture/reader.h"
#include "capture/writer.h"

#define MEMORY_CAPTURE_START_NS (100 * NS_PER_S)

static inline u64 second_ns(u64 second)
{
	return MEMORY_CAPTURE_START_NS + second * NS_PER_S;
}

/* A capture being written into memory, with two events and one stream to begin with. */
struct memory_capture {
	GByteArray *bytes;
	struct capture_sink sink;
	struct capture_writer *writer;
	struct capture_stream *stream;
};

void memory_capture_init(struct memory_capture *capture, struct capture_limit limit);
void memory_capture_deinit(struct memory_capture *capture);

typedef struct memory_capture MemoryCapture;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MemoryCapture, memory_capture_deinit)

void memory_capture_flush(struct memory_capture *capture, u64 settled_ns);
void memory_capture_close(struct memory_capture *capture, u64 time_ns);

/* Opens a copy of @size bytes. */
struct capture_reader *bytes_open(const void *bytes, size_t size, GError **error);
struct capture_reader *memory_capture_open(const struct memory_capture *capture);

/* The next sample, or NULL. */
const struct sample *sample_next(struct capture_reader *reader, struct sample_context *context);
