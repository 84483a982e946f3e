// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "memory_capture.h"

static void memory_write(void *context, u64 offset, GBytes *written)
{
	GByteArray *bytes = context;
	size_t size = g_bytes_get_size(written);

	g_assert(offset <= bytes->len);
	g_byte_array_set_size(bytes, (guint)MAX(bytes->len, offset + size));
	memcpy(bytes->data + offset, g_bytes_get_data(written, NULL), size);
	g_bytes_unref(written);
}

void memory_capture_init(struct memory_capture *capture, struct capture_limit limit)
{
	const struct record facts[] = {
		{ RECORD_SETUP,
		  .setup = { .start_ns = MEMORY_CAPTURE_START_NS, .source = "timer" } },
		{ RECORD_EVENT, .event = { .index = 0, .name = "cycles" } },
		{ RECORD_EVENT, .event = { .index = 1, .name = "instructions" } },
	};

	capture->bytes = g_byte_array_new();
	capture->sink = (struct capture_sink){ memory_write, capture->bytes };
	capture->writer = capture_writer_new(capture->sink, limit);
	capture->stream = capture_stream_new(capture->writer, capture->sink);
	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
		capture_write(capture->writer, &facts[i]);
	capture_writer_flush(capture->writer, 0);
}

void memory_capture_deinit(struct memory_capture *capture)
{
	capture_stream_free(capture->stream);
	capture_writer_free(capture->writer);
	g_byte_array_unref(capture->bytes);
}

void memory_capture_flush(struct memory_capture *capture, u64 settled_ns)
{
	capture_stream_flush(capture->stream);
	capture_writer_flush(capture->writer, settled_ns);
	capture_writer_release(capture->writer);
}

void memory_capture_close(struct memory_capture *capture, u64 time_ns)
{
	capture_stream_flush(capture->stream);
	capture_writer_close(capture->writer, &(struct record_end){ time_ns, END_DURATION });
}

struct capture_reader *bytes_open(const void *bytes, size_t size, GError **error)
{
	auto_close int fd = memfd_create("capture", MFD_CLOEXEC);

	g_assert(write(fd, bytes, size) == (ssize_t)size);
	return capture_open_fd(fd, 0, size, "test.blip", error);
}

struct capture_reader *memory_capture_open(const struct memory_capture *capture)
{
	struct capture_reader *reader = bytes_open(capture->bytes->data, capture->bytes->len, NULL);

	g_assert(reader);
	return reader;
}

const struct sample *sample_next(struct capture_reader *reader, struct sample_context *context)
{
	const struct record *record;

	while ((record = capture_next(reader, context)))
		if (record->type == RECORD_SAMPLE)
			return &record->sample;
	return NULL;
}
