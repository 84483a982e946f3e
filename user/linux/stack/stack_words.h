/* SPDX-License-Identifier: GPL-2.0-only */
/* A copy of a stack, read as the words of its task. */
#pragma once

#include "base/word.h"
#include "capture/types/sample.h"

/* The index that a search gives if it finds nothing. It is above every other. */
#define NO_WORD SIZE_MAX
#define MIN_PAGE_SIZE (4 * KIB)
#define MIN_ADDRESS (64 * KIB)

struct stack_words {
	u64 addr; /* of the first, a multiple of @size */
	const u8 *bytes;
	size_t count;
	size_t size; /* 4 or 8 */
};

static inline struct stack_words stack_words_of(const struct stack_extent *extent, size_t size)
{
	size_t skipped = MIN(-extent->addr & (size - 1), extent->size);

	return (struct stack_words){ extent->addr + skipped, extent->bytes + skipped,
				     (extent->size - skipped) / size, size };
}

/* 0 outside the copy, on either side. */
static inline u64 stack_word(struct stack_words words, size_t index)
{
	u32 narrow;

	if (index >= words.count)
		return 0;
	if (words.size == sizeof(u64))
		return word_at(words.bytes, index);
	memcpy(&narrow, words.bytes + index * sizeof(narrow), sizeof(narrow));
	return narrow;
}

static inline u64 stack_word_addr(struct stack_words words, size_t index)
{
	return words.addr + index * words.size;
}

/* An address below the copy gives an index far above it. */
static inline size_t stack_word_index(struct stack_words words, u64 addr)
{
	return (addr - words.addr) >> (words.size == sizeof(u64) ? 3 : 2);
}
