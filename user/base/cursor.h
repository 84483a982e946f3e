/* SPDX-License-Identifier: GPL-2.0-only */
/* The bounds-checked reader through which all bytes from outside pass. */
#pragma once

#include <string.h>

#include "base/types.h"

/*
 * Reads little-endian bytes from outside. A read past the end yields zeros and sets @failed, which
 * stays set, so a parser checks once, after a group of reads.
 */
struct cursor {
	const u8 *at;
	const u8 *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .end = size ? (const u8 *)bytes + size : bytes };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over @size bytes and returns where they are, or NULL. */
static inline const u8 *cursor_take(struct cursor *cursor, u64 size)
{
	const u8 *bytes = cursor->at;

	if (G_UNLIKELY(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

/* Steps over @size bytes and returns a cursor over them. */
static inline struct cursor cursor_split(struct cursor *cursor, u64 size)
{
	const u8 *bytes = cursor_take(cursor, size);

	return cursor->failed ? (struct cursor){ .failed = true } : cursor_over(bytes, size);
}

/* An unsigned number of 1 to 8 bytes. */
static inline u64 cursor_uint(struct cursor *cursor, size_t size)
{
	const u8 *bytes = cursor_take(cursor, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline u8 cursor_u8(struct cursor *cursor)
{
	return (u8)cursor_uint(cursor, 1);
}

static inline u16 cursor_u16(struct cursor *cursor)
{
	return (u16)cursor_uint(cursor, 2);
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	return (u32)cursor_uint(cursor, 4);
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

/* Unsigned LEB128. */
static inline u64 cursor_varint(struct cursor *cursor)
{
	u64 value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_u8(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* A varint of at most @limit. A larger one fails the cursor. */
static inline u32 cursor_count(struct cursor *cursor, u32 limit)
{
	u64 count = cursor_varint(cursor);

	if (count <= limit)
		return (u32)count;
	cursor_fail(cursor);
	return 0;
}

/* A string with its NUL; "" if that is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const u8 *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;

	if (!nul) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_take(cursor, (size_t)(nul - cursor->at) + 1);
}
