/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/bits.h"
#include "capture/codec/columns.h"

/*
 * How the changed words of stacks are stored. Most have been seen before, so they are named by
 * their distance in the history of changed words; the others by their difference from a base.
 */

#define HISTORY_WORDS ((u32)1 << 18)
#define HUGE_PAGE_SIZE (2 * MIB)
#define REGION_BITS 5
#define BASE_OLD_WORD (1 << REGION_BITS)

/* A byte of COLUMN_WORDS. Below WORD_AGAIN, it is the word itself. */
enum word_code {
	WORD_AGAIN = 0x20,    /* at the same distance as the last one */
	WORD_DISTANCE = 0x28, /* plus the distance's three leading bits, and 4 for each other bit */
	WORD_LITERAL = 0x7e,  /* plus twice the difference's bit length, and 1 if it is in eights */
};

/* Zero it to start. */
struct word_history {
	u64 *words; /* a ring of HISTORY_WORDS */
	u32 place;  /* of the next one */
	u32 distance;
	u64 regions[1 << REGION_BITS]; /* the last literal of each */
};

void word_history_deinit(struct word_history *history);
void word_history_clear(struct word_history *history);

/* Pointers into one heap, stack or library mostly share a region. */
static inline u8 word_region(u64 word)
{
	return (u8)(hash_u64(word >> 24) >> (64 - REGION_BITS));
}

/* The kinds of words follow no pattern, so a branch would often be mispredicted. */
static inline u64 choose(bool condition, u64 yes, u64 no)
{
#ifdef __x86_64__
	__asm__("test %1, %1; cmovnz %2, %0" : "+r"(no) : "q"(condition), "r"(yes) : "cc");
	return no;
#else
	return condition ? yes : no;
#endif
}

struct word_change {
	u64 word;
	u64 old;
};

/* Changes gather first, so that each step of their packing is a long loop without branches. */
#define PENDING_WORDS 1024
#define PLACE_BITS 17

/* Zero it to start. */
struct word_packer {
	struct word_history history;
	u32 *places; /* in the history, by a word's hash */
	struct bit_writer distance_bits;
	struct bit_writer literal_bits;
	size_t pending_count;
	struct word_change pending[PENDING_WORDS];
};

void word_packer_deinit(struct word_packer *packer);
void word_packer_restart(struct word_packer *packer);
/* Packs the pending changes. */
void word_packer_drain(struct word_packer *packer, struct buffer *columns);
/* The same at the end of a block. */
void word_packer_finish(struct word_packer *packer, struct buffer *columns);

static inline u32 *word_place(u32 *places, u64 word)
{
	return &places[hash_u64(word) >> (64 - PLACE_BITS)];
}

static inline bool word_is_known(const struct word_packer *packer, u64 word)
{
	return word < WORD_AGAIN ||
	       (packer->places && packer->history.words[*word_place(packer->places, word)] == word);
}

/* Zero it to start, and its counts with each block. */
struct word_unpacker {
	struct word_history history;
	unsigned int distance_bits_used;
	unsigned int literal_bits_used;
};

#define UNPACK_MAX_WORDS 512

/* Replaces the @count old words at @indexes of @words with the next ones of the columns. */
void words_unpack(struct word_unpacker *unpacker, struct cursor *columns, u64 *words,
		  const u16 *indexes, size_t count);
