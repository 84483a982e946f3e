/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs and unpacks the changed words of stacks. */
#pragma once

#include "base/bits.h"
#include "capture/codec/columns.h"

/*
 * Most words have been seen before, so they are stored as their distance in a sliding dictionary of
 * the changed words. The others are literals, stored as their difference from a base.
 */
#define DICTIONARY_WORDS ((u32)1 << 18)
#define HUGE_PAGE_SIZE (2 * MIB)
#define REGION_BITS 5
#define BASE_OLD_WORD (1 << REGION_BITS)

/* A byte of COLUMN_WORDS. Below WORD_AGAIN, it is the word itself. */
enum word_code {
	WORD_AGAIN = 0x20,    /* at the same distance as the word before */
	WORD_DISTANCE = 0x28, /* plus the distance's three leading bits, and 4 for each other bit */
	WORD_LITERAL = 0x7e,  /* plus twice the difference's bit length, and 1 if it is in eights */
};

/* Zero it to start. */
struct word_dictionary {
	u64 *words;   /* a ring of DICTIONARY_WORDS */
	u32 position; /* of the next word */
	u32 distance;
	u64 regions[1 << REGION_BITS]; /* the last literal in each region of addresses */
};

void dictionary_deinit(struct word_dictionary *dictionary);
void dictionary_clear(struct word_dictionary *dictionary);

struct word_change {
	u64 word;
	u64 old;
};

/* Changes are batched, so that each step of their packing is a long loop without branches. */
#define PENDING_WORDS 1024
#define PREFETCH_WORDS 16
#define LAST_SEEN_BITS 17

/* Zero it to start. */
struct word_packer {
	struct word_dictionary dictionary;
	u32 *last_seen; /* by a word's hash, a guess at its position in the dictionary */
	struct bit_writer distance_bits;
	struct bit_writer literal_bits;
	size_t pending_count;
	struct word_change pending[PENDING_WORDS + PREFETCH_WORDS]; /* the last are only read */
};

/* Packs the pending changes. */
void word_packer_drain(struct word_packer *packer, struct buffer *columns);
/* Drains, and writes out the last bits, at the end of a block. */
void word_packer_finish(struct word_packer *packer, struct buffer *columns);

static inline u32 last_seen_slot(u64 word)
{
	return (u32)(hash_u64(word) >> (64 - LAST_SEEN_BITS));
}

static inline bool word_is_known(const struct word_packer *packer, u64 word)
{
	return word < WORD_AGAIN ||
	       (packer->last_seen &&
		packer->dictionary.words[packer->last_seen[last_seen_slot(word)]] == word);
}

/* Zero it to start, and zero its counts of bits with each block. */
struct word_unpacker {
	struct word_dictionary dictionary;
	unsigned int distance_bits_used;
	unsigned int literal_bits_used;
};

#define UNPACK_MAX_WORDS 512

/* Replaces the @count old words at @indexes of @words with the next ones of the columns. */
void words_unpack(struct word_unpacker *unpacker, struct cursor *columns, u64 *words,
		  const u16 *indexes, size_t count);
