// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/codec/word_codec.h"

void dictionary_deinit(struct word_dictionary *dictionary)
{
	free(dictionary->words);
}

void dictionary_clear(struct word_dictionary *dictionary)
{
	if (dictionary->words)
		memset(dictionary->words, 0, DICTIONARY_WORDS * sizeof(u64));
	*dictionary = (struct word_dictionary){ .words = dictionary->words };
}

/* Pointers into one heap, stack or library mostly share a region. */
static inline u8 word_region(u64 word)
{
	return (u8)(hash_u64(word >> 24) >> (64 - REGION_BITS));
}

/* @condition ? @yes : @no. The kinds of words follow no pattern, so a branch would mispredict. */
static inline u64 branchless_select(bool condition, u64 yes, u64 no)
{
#ifdef __x86_64__
	__asm__("test %1, %1; cmovnz %2, %0" : "+r"(no) : "q"(condition), "r"(yes) : "cc");
	return no;
#else
	return condition ? yes : no;
#endif
}

/* Up to 64 changes in a row. */
struct batch {
	const struct word_change *changes;
	const u32 *guesses;
	u8 *codes;
	u32 count;
	u32 position; /* of the first in the dictionary */
	u64 distant;  /* a bit for each word that is in the dictionary at a new distance */
	u64 unknown;  /* and for each that is not there */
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

static inline u32 slot_prefetch(const struct word_packer *packer, u32 *last_seen, size_t index)
{
	u32 slot = last_seen_slot(packer->pending[index].word);

	__builtin_prefetch(&last_seen[slot]);
	return slot;
}

/*
 * Guesses each pending word's last position in the dictionary, and prefetches it. Until its turn,
 * a word's place in @guesses holds its slot.
 */
static __attribute__((noinline)) void positions_guess(struct word_packer *packer, u32 *guesses)
{
	const u64 *dictionary = packer->dictionary.words;
	size_t count = packer->pending_count;
	u32 position = packer->dictionary.position;
	u32 *last_seen = packer->last_seen;

	for (size_t i = 0; i < PREFETCH_WORDS; i++)
		guesses[i] = slot_prefetch(packer, last_seen, i);
#pragma GCC unroll 2
	for (size_t i = 0; i < count; i++) {
		u32 *last = &last_seen[guesses[i]], guess = *last;

		guesses[i + PREFETCH_WORDS] = slot_prefetch(packer, last_seen, i + PREFETCH_WORDS);
		guesses[i] = guess;
		__builtin_prefetch(&dictionary[guess]);
		*last = position++ % DICTIONARY_WORDS;
	}
}

/* Enters the words in the dictionary, and sorts them into kinds. */
static __attribute__((noinline)) void batch_match(struct batch *batch,
						  struct word_dictionary *dictionary)
{
	const struct word_change *changes = batch->changes;
	size_t source = (dictionary->position - dictionary->distance) % DICTIONARY_WORDS;
	u64 *words = dictionary->words, *next = words + dictionary->position;
	const u32 *guesses = batch->guesses;
	size_t count = batch->count;
	u64 needs_code = 0, found = 0;
	u8 *codes = batch->codes;

	for (size_t i = 0; i < count; i++) {
		u64 word = changes[i].word;
		size_t guess = guesses[i];
		bool is_found = words[guess] == word, is_large = word >= WORD_AGAIN;
		size_t other = branchless_select(is_found & is_large, guess, source);
		bool differs = words[source] != word;

		source = (branchless_select(differs, other, source) + 1) % DICTIONARY_WORDS;
		needs_code = 2 * needs_code + (differs & is_large);
		found = 2 * found + is_found;
		codes[i] = (u8)MIN(word, WORD_AGAIN);
		next[i] = word;
	}
	needs_code = bits_reverse(needs_code) >> (64 - count);
	found = bits_reverse(found) >> (64 - count);
	batch->distant = needs_code & found;
	batch->unknown = needs_code & ~found;
	dictionary->position = (dictionary->position + batch->count) % DICTIONARY_WORDS;
	dictionary->distance = (u32)(dictionary->position - source);
}

static __attribute__((noinline)) void distances_pack(struct batch batch, struct bit_writer *writer,
						     struct buffer *out)
{
	struct bit_writer bits = *writer;
	u8 *at = out->at;

	while (batch.distant) {
		u32 i = mask_take(&batch.distant);
		u32 distance = (batch.position + i - batch.guesses[i]) % DICTIONARY_WORDS;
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
	u64 *regions = packer->dictionary.regions;

	while (batch.unknown) {
		u32 i = mask_take(&batch.unknown);
		struct word_change change = batch.changes[i];
		u8 region = word_region(change.word);
		u64 from_old = zigzag(change.word - change.old);
		u64 value = MIN(from_old, zigzag(change.word - regions[region]));
		/* After zigzag(), a multiple of 8 ends in four zeros or four ones. */
		bool in_eights = ((value + 1) & 14) == 0;
		u32 extra;

		regions[region] = change.word;
		*bases++ = (u8)branchless_select(value == from_old, BASE_OLD_WORD, region);
		value >>= 3 * in_eights;
		/* The leading 1 is implied by the length, and is not stored. */
		extra = (u32)(__builtin_clzll(value | 1) ^ 63);
		batch.codes[i] = (u8)(WORD_LITERAL + 2 * (extra + !!value) + in_eights);
		if (RARELY(extra > BITS_MAX_STEP)) {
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

/* Puts the dictionary and @last_seen in huge pages: random reads would otherwise miss the TLB. */
static void tables_allocate(struct word_packer *packer)
{
	size_t used =
		DICTIONARY_WORDS * sizeof(u64) + (sizeof(*packer->last_seen) << LAST_SEEN_BITS);
	size_t size = (used + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
	u64 *words = aligned_alloc(HUGE_PAGE_SIZE, size);

	g_assert(words);
	madvise(words, size, MADV_HUGEPAGE);
	packer->dictionary.words = memset(words, 0, used);
	packer->last_seen = (u32 *)(words + DICTIONARY_WORDS);
}

static void room_reserve(struct word_packer *packer, struct buffer *columns, size_t count)
{
	if (!packer->last_seen)
		tables_allocate(packer);
	buffer_reserve(&columns[COLUMN_WORDS], count);
	buffer_reserve(&columns[COLUMN_BASES], count);
	buffer_reserve(&columns[COLUMN_DISTANCE_BITS], sizeof(u32) * count + sizeof(u64));
	buffer_reserve(&columns[COLUMN_LITERAL_BITS], sizeof(u64) * count + sizeof(u64));
}

void word_packer_drain(struct word_packer *packer, struct buffer *columns)
{
	u32 count = (u32)packer->pending_count;
	u32 guesses[PENDING_WORDS + PREFETCH_WORDS];

	if (!count)
		return;
	room_reserve(packer, columns, count);
	positions_guess(packer, guesses);
	for (u32 done = 0; done < count;) {
		u32 position = packer->dictionary.position;
		struct batch batch = {
			.changes = packer->pending + done,
			.guesses = guesses + done,
			.codes = columns[COLUMN_WORDS].at + done,
			.count = MIN(MIN(count - done, 64), DICTIONARY_WORDS - position),
			.position = position,
		};

		batch_match(&batch, &packer->dictionary);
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

static u64 literal_unpack(struct word_unpacker *unpacker, struct cursor *columns, u8 code, u64 old)
{
	struct cursor *in = &columns[COLUMN_LITERAL_BITS];
	unsigned int *used = &unpacker->literal_bits_used;
	u32 length = (u32)(code - WORD_LITERAL) / 2, extra = length - !!length;
	u64 *regions = unpacker->dictionary.regions;
	u8 base = cursor_u8(&columns[COLUMN_BASES]);
	u64 value = (u64) !!length << extra, word;

	if (G_UNLIKELY(extra > BITS_MAX_STEP)) {
		value |= cursor_bits(in, used, 32);
		value |= cursor_bits(in, used, extra - 32) << 32;
	} else {
		value |= cursor_bits(in, used, extra);
	}
	word = (base < BASE_OLD_WORD ? regions[base] : old) + (unzigzag(value) << 3 * (code % 2));
	regions[word_region(word)] = word;
	return word;
}

/* What a code does to the distance. A table of these spares the loop below every branch. */
struct distance_code {
	u32 kept; /* mask of the last distance */
	u32 leading;
	u32 extra_mask;
	u32 extra; /* the number of bits that follow the leading ones */
};

#define EXTRA_BITS(rank) ((rank) < 8 ? 0 : (rank) / 4 - 1)
#define DISTANT(rank)                                                                              \
	{                                                                                          \
		0, ((rank)-4 * EXTRA_BITS(rank)) << EXTRA_BITS(rank), (1 << EXTRA_BITS(rank)) - 1, \
			EXTRA_BITS(rank)                                                           \
	}
#define DISTANT_4(rank) DISTANT(rank), DISTANT((rank) + 1), DISTANT((rank) + 2), DISTANT((rank) + 3)
#define DISTANT_12(rank) DISTANT_4(rank), DISTANT_4((rank) + 4), DISTANT_4((rank) + 8)
#define MAX_EXTRA_BYTES 3

static const struct distance_code distance_codes[UINT8_MAX + 1] = {
	[0 ... WORD_DISTANCE - 1] = { .kept = UINT32_MAX },
	DISTANT_12(0),
	DISTANT_12(12),
	DISTANT_12(24),
	DISTANT_12(36),
	DISTANT_12(48),
	DISTANT_12(60),
	DISTANT_12(72),
	DISTANT(84),
	DISTANT(85),
	[WORD_LITERAL... UINT8_MAX] = { .kept = UINT32_MAX },
};

G_STATIC_ASSERT(WORD_LITERAL - WORD_DISTANCE == 86);

/* Finds each code's position in the dictionary and prefetches it, as few will be in the cache. */
static void sources_unpack(struct word_unpacker *unpacker, struct cursor *column, const u8 *codes,
			   size_t count, u32 *sources)
{
	u32 position = unpacker->dictionary.position, distance = unpacker->dictionary.distance;
	size_t used = unpacker->distance_bits_used, reach = count * MAX_EXTRA_BYTES + sizeof(u32);
	u8 padded[UNPACK_MAX_WORDS * MAX_EXTRA_BYTES + sizeof(u32)];
	const u64 *dictionary = unpacker->dictionary.words;
	const u8 *bytes = column->at;

	if (G_UNLIKELY(cursor_left(column) < reach)) {
		bytes = memset(padded, 0, reach);
		if (cursor_left(column))
			memcpy(padded, column->at, cursor_left(column));
	}
	for (size_t i = 0; i < count; i++) {
		const struct distance_code *code = &distance_codes[codes[i]];
		u32 bits;

		memcpy(&bits, bytes + used / 8, sizeof(bits));
		distance = (distance & code->kept) | code->leading |
			   (bits >> used % 8 & code->extra_mask);
		used += code->extra;
		sources[i] = (position++ - distance) % DICTIONARY_WORDS;
		__builtin_prefetch(&dictionary[sources[i]]);
	}
	if (used > 8 * cursor_left(column))
		cursor_fail(column);
	cursor_take(column, used / 8);
	unpacker->distance_bits_used = used % 8;
	unpacker->dictionary.distance = distance;
}

void words_unpack(struct word_unpacker *unpacker, struct cursor *columns, u64 *words,
		  const u16 *indexes, size_t count)
{
	const u8 *codes = cursor_take(&columns[COLUMN_WORDS], count);
	u32 position = unpacker->dictionary.position, sources[UNPACK_MAX_WORDS];
	u64 *dictionary;

	if (!codes)
		return;
	if (G_UNLIKELY(!unpacker->dictionary.words))
		unpacker->dictionary.words = slots_new(DICTIONARY_WORDS * sizeof(u64));
	dictionary = unpacker->dictionary.words;
	sources_unpack(unpacker, &columns[COLUMN_DISTANCE_BITS], codes, count, sources);
	for (size_t i = 0; i < count; i++) {
		u64 *word = &words[indexes[i]];
		u8 code = codes[i];

		dictionary[position] = *word =
			G_UNLIKELY(code >= WORD_LITERAL) ?
				literal_unpack(unpacker, columns, code, *word) :
				branchless_select(code < WORD_AGAIN, code, dictionary[sources[i]]);
		position = (position + 1) % DICTIONARY_WORDS;
	}
	unpacker->dictionary.position = position;
}
