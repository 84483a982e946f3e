/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes and reads numbers without gaps between their bits, lowest bit first. */
#pragma once

#include "base/cursor.h"

/* The most bits in one call, since up to 7 of the 64 are left from the call before. */
#define BITS_MAX_STEP 56

static inline u64 bits_low(u64 value, unsigned int count)
{
	return value & (((u64)1 << count) - 1);
}

/* The bits that wait for their byte to fill. Zero it to start. */
struct bit_writer {
	u64 bits;
	unsigned int count;
};

/* @value fits in @count <= BITS_MAX_STEP bits. Needs 8 bytes of room; returns the end. */
static inline u8 *put_bits(u8 *at, struct bit_writer *writer, u64 value, unsigned int count)
{
	u64 bits = writer->bits | value << writer->count;

	count += writer->count;
	memcpy(at, &bits, sizeof(bits));
	writer->bits = bits >> (count & ~7U);
	writer->count = count % 8;
	return at + count / 8;
}

/* @count <= BITS_MAX_STEP. @used counts the bits already read of the cursor's first byte. */
static inline u64 cursor_bits(struct cursor *cursor, unsigned int *used, unsigned int count)
{
	unsigned int skip = *used, end = skip + count;
	u64 bits = 0;

	if (G_LIKELY(cursor_left(cursor) >= sizeof(bits))) {
		memcpy(&bits, cursor->at, sizeof(bits));
	} else if (end && end <= 8 * cursor_left(cursor)) {
		memcpy(&bits, cursor->at, cursor_left(cursor));
	} else {
		if (end)
			cursor_fail(cursor);
		return 0;
	}
	cursor->at += end / 8;
	*used = end % 8;
	return bits_low(bits >> skip, count);
}
