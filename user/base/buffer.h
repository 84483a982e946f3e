/* SPDX-License-Identifier: GPL-2.0-only */
/* A growing array of bytes that hot loops append to, and the varints that go into it. */
#pragma once

#include <string.h>

#include "base/types.h"

#define VARINT_MAX_SIZE ((size_t)10)
#define DECIMAL_MAX_SIZE ((size_t)20)

/*
 * Bytes being written; zero it to start. Unlike with a GByteArray, a hot loop can reserve once and
 * then append through the put_ functions with no call and no check.
 */
struct buffer {
	u8 *bytes;
	u8 *at;
	u8 *end;
};

void buffer_deinit(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);
/* Hands the bytes over and leaves the buffer empty. */
GBytes *buffer_steal(struct buffer *buffer);

static inline size_t buffer_size(const struct buffer *buffer)
{
	return (size_t)(buffer->at - buffer->bytes);
}

static inline void buffer_clear(struct buffer *buffer)
{
	buffer->at = buffer->bytes;
}

/* Makes room for @size more bytes at @buffer->at. */
static inline void buffer_reserve(struct buffer *buffer, size_t size)
{
	if (G_UNLIKELY((size_t)(buffer->end - buffer->at) <= size))
		buffer_grow(buffer, size);
}

/* Unsigned LEB128. Returns the end. */
static inline u8 *put_varint(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (u8)(value | 0x80);
	*at++ = (u8)value;
	return at;
}

/* Returns the end, and adds no 0. */
static inline u8 *put_decimal(u8 *at, u64 value)
{
	u8 *end = at + 1;

	for (u64 rest = value; rest >= 10; rest /= 10)
		end++;
	for (u8 *digit = end; digit > at; value /= 10)
		*--digit = (u8)('0' + value % 10);
	return end;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	buffer_reserve(buffer, size);
	if (size)
		memcpy(buffer->at, bytes, size);
	buffer->at += size;
}

static inline void buffer_byte(struct buffer *buffer, u8 byte)
{
	u8 *at;

	if (G_UNLIKELY(buffer->at == buffer->end))
		buffer_grow(buffer, 1);
	at = buffer->at++;
	*at = byte;
}

static inline void buffer_varint(struct buffer *buffer, u64 value)
{
	buffer_reserve(buffer, VARINT_MAX_SIZE);
	buffer->at = put_varint(buffer->at, value);
}

static inline void buffer_decimal(struct buffer *buffer, u64 value)
{
	buffer_reserve(buffer, DECIMAL_MAX_SIZE);
	buffer->at = put_decimal(buffer->at, value);
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

/* Folds a two's-complement difference so that small ones of either sign are small numbers. */
static inline u64 zigzag(u64 difference)
{
	return (difference << 1) ^ (0 - (difference >> 63));
}

static inline u64 unzigzag(u64 folded)
{
	return (folded >> 1) ^ (0 - (folded & 1));
}
