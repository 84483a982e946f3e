// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/codec/words.h"

#define PREFETCH_WORDS 16

void word_packer_deinit(struct word_packer *packer)
{
	free(packer->history.words);
}

/* The places may stay: they are only guesses. */
void word_packer_restart(struct word_packer *packer)
{
	word_history_clear(&packer->history);
}

/* Up to 64 changes in a row. */
struct batch {
	const struct word_change *changes;
	const u32 *guesses;
	u8 *codes;
	u32 count;
	u32 place; /* of the first in the history */
	u64 distant;
	u64 unknown;
};

static u64 bits_reverse(u64 bits)
{
	bits = (bits >> 1 & 0x5555555555555555) | (bits & 0x5555555555555555) << 1;
	bits = (bits >> 2 & 0x3333333333333333) | (bits & 0x3333333333333333) << 2;
	bits = (bits >> 4 & 0x0f0f0f0f0f0f0f0f) | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
	return __builtin_bswap64(bits);
}

static inline u32 mask_take(u64 *mask)
{
	u32 index = (u32)__builtin_ctzll(*mask);

	*mask &= *mask - 1;
	return index;
}

/* Where each pending word may have been last. The history is too large to be in the cache. */
static void places_guess(struct word_packer *packer, u32 *guesses)
{
	const u64 *history = packer->history.words;
	size_t count = packer->pending_count;
	u32 place = packer->history.place;
	u32 *places = packer->places;

	for (size_t i = 0; i < count; i++) {
		u32 *last = word_place(places, packer->pending[i].word);

		__builtin_prefetch(word_place(
			places, packer->pending[(i + PREFETCH_WORDS) % PENDING_WORDS].word));
		guesses[i] = *last;
		__builtin_prefetch(&history[*last]);
		*last = (place + i) % HISTORY_WORDS;
	}
}

/* Enters the words in the history, and sorts them into kinds. */
static __attribute__((noinline)) void batch_match(struct batch *batch, struct word_history *history)
{
	const struct word_change *changes = batch->changes;
	size_t source = (history->place - history->distance) % HISTORY_WORDS;
	u64 *words = history->words, *next = words + history->place;
	const u32 *guesses = batch->guesses;
	size_t count = batch->count;
	u64 told = 0, found = 0;
	u8 *codes = batch->codes;

	for (size_t i = 0; i < count; i++) {
		u64 word = changes[i].word;
		size_t guess = guesses[i];
		bool is_found = words[guess] == word, is_large = word >= WORD_AGAIN;
		size_t other = choose(is_found & is_large, guess, source);
		bool differs = words[source] != word;

		source = (choose(differs, other, source) + 1) % HISTORY_WORDS;
		told = 2 * told + (differs & is_large);
		found = 2 * found + is_found;
		codes[i] = (u8)MIN(word, WORD_AGAIN);
		next[i] = word;
	}
	told = bits_reverse(told) >> (64 - count);
	found = bits_reverse(found) >> (64 - count);
	batch->distant = told & found;
	batch->unknown = told & ~found;
	history->place = (history->place + batch->count) % HISTORY_WORDS;
	history->distance = (u32)(history->place - source);
}

static __attribute__((noinline)) void distances_pack(struct batch batch, struct bit_writer *writer,
						     struct buffer *out)
{
	struct bit_writer bits = *writer;
	u8 *at = out->at;

	while (batch.distant) {
		u32 i = mask_take(&batch.distant);
		u32 distance = (batch.place + i - batch.guesses[i]) % HISTORY_WORDS;
		u32 extra = (u32)(__builtin_clz(distance | 4) ^ 31) - 2;

		batch.codes[i] = (u8)(WORD_DISTANCE + 4 * extra + (distance >> extra));
		at = put_bits(at, &bits, bits_low(distance, extra), extra);
	}
	out->at = at;
	*writer = bits;
}

static __attribute__((noinline)) void literals_pack(struct batch batch, struct word_packer *packer,
						    struct buffer *columns)
{
	u8 *bases = columns[COLUMN_BASES].at, *at = columns[COLUMN_LITERAL_BITS].at;
	struct bit_writer bits = packer->literal_bits;
	u64 *regions = packer->history.regions;

	while (batch.unknown) {
		u32 i = mask_take(&batch.unknown);
		struct word_change change = batch.changes[i];
		u8 region = word_region(change.word);
		u64 from_old = zigzag(change.word - change.old);
		u64 value = MIN(from_old, zigzag(change.word - regions[region]));
		/* Folded, a multiple of 8 ends in four zeros or four ones. */
		bool in_eights = ((value + 1) & 14) == 0;
		u32 extra;

		regions[region] = change.word;
		*bases++ = (u8)choose(value == from_old, BASE_OLD_WORD, region);
		value >>= 3 * in_eights;
		/* The leading bit goes without saying. */
		extra = (u32)(__builtin_clzll(value | 1) ^ 63);
		batch.codes[i] = (u8)(WORD_LITERAL + 2 * (extra + !!value) + in_eights);
		if (G_UNLIKELY(extra > BITS_MAX_STEP)) {
			at = put_bits(at, &bits, (u32)value, 32);
			value >>= 32;
			extra -= 32;
		}
		at = put_bits(at, &bits, bits_low(value, extra), extra);
	}
	columns[COLUMN_BASES].at = bases;
	columns[COLUMN_LITERAL_BITS].at = at;
	packer->literal_bits = bits;
}

/* Both are read at random, and in small pages most reads would miss the TLB. */
static void tables_allocate(struct word_packer *packer)
{
	size_t used = HISTORY_WORDS * sizeof(u64) + (sizeof(*packer->places) << PLACE_BITS);
	size_t size = (used + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
	u64 *words = aligned_alloc(HUGE_PAGE_SIZE, size);

	g_assert(words);
	madvise(words, size, MADV_HUGEPAGE);
	packer->history.words = memset(words, 0, used);
	packer->places = (u32 *)(words + HISTORY_WORDS);
}

static void room_reserve(struct word_packer *packer, struct buffer *columns, size_t count)
{
	if (!packer->places)
		tables_allocate(packer);
	buffer_reserve(&columns[COLUMN_WORDS], count);
	buffer_reserve(&columns[COLUMN_BASES], count);
	buffer_reserve(&columns[COLUMN_DISTANCE_BITS], sizeof(u32) * count + sizeof(u64));
	buffer_reserve(&columns[COLUMN_LITERAL_BITS], sizeof(u64) * count + sizeof(u64));
}

void word_packer_drain(struct word_packer *packer, struct buffer *columns)
{
	u32 count = (u32)packer->pending_count;
	u32 guesses[PENDING_WORDS];

	if (!count)
		return;
	room_reserve(packer, columns, count);
	places_guess(packer, guesses);
	for (u32 done = 0; done < count;) {
		u32 place = packer->history.place;
		struct batch batch = {
			.changes = packer->pending + done,
			.guesses = guesses + done,
			.codes = columns[COLUMN_WORDS].at + done,
			.count = MIN(MIN(count - done, 64), HISTORY_WORDS - place),
			.place = place,
		};

		batch_match(&batch, &packer->history);
		distances_pack(batch, &packer->distance_bits, &columns[COLUMN_DISTANCE_BITS]);
		literals_pack(batch, packer, columns);
		done += batch.count;
	}
	columns[COLUMN_WORDS].at += count;
	packer->pending_count = 0;
}

static void bits_finish(struct bit_writer *writer, struct buffer *out)
{
	if (writer->count)
		buffer_append(out, &writer->bits, 1);
	*writer = (struct bit_writer){};
}

void word_packer_finish(struct word_packer *packer, struct buffer *columns)
{
	word_packer_drain(packer, columns);
	bits_finish(&packer->distance_bits, &columns[COLUMN_DISTANCE_BITS]);
	bits_finish(&packer->literal_bits, &columns[COLUMN_LITERAL_BITS]);
}
