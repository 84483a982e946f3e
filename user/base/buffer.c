// SPDX-License-Identifier: GPL-2.0-only
#include "base/buffer.h"

void buffer_deinit(struct buffer *buffer)
{
	g_free(buffer->bytes);
	*buffer = (struct buffer){};
}

void buffer_grow(struct buffer *buffer, size_t more)
{
	size_t size = buffer_size(buffer);
	size_t capacity = MAX(2 * size, size + more) + 64;

	buffer->bytes = g_realloc(buffer->bytes, capacity);
	buffer->at = buffer->bytes + size;
	buffer->end = buffer->bytes + capacity;
}

GBytes *buffer_steal(struct buffer *buffer)
{
	size_t size = buffer_size(buffer);
	GBytes *bytes = g_bytes_new_take(g_realloc(buffer->bytes, size), size);

	*buffer = (struct buffer){};
	return bytes;
}
