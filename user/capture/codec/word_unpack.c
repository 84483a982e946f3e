// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/words.h"

static u64 literal_unpack(struct word_unpacker *unpacker, struct cursor *columns, u8 code, u64 old)
{
	struct cursor *in = &columns[COLUMN_LITERAL_BITS];
	unsigned int *used = &unpacker->literal_bits_used;
	u32 length = (u32)(code - WORD_LITERAL) / 2, extra = length - !!length;
	u64 *regions = unpacker->history.regions;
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

/* The history is larger than a cache, so all that will be read of it is fetched first. */
static void sources_unpack(struct word_unpacker *unpacker, struct cursor *column, const u8 *codes,
			   size_t count, u32 *sources)
{
	u32 place = unpacker->history.place, distance = unpacker->history.distance;
	size_t used = unpacker->distance_bits_used, reach = count * MAX_EXTRA_BYTES + sizeof(u32);
	u8 padded[UNPACK_MAX_WORDS * MAX_EXTRA_BYTES + sizeof(u32)];
	const u64 *history = unpacker->history.words;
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
		sources[i] = (place++ - distance) % HISTORY_WORDS;
		__builtin_prefetch(&history[sources[i]]);
	}
	if (used > 8 * cursor_left(column))
		cursor_fail(column);
	cursor_take(column, used / 8);
	unpacker->distance_bits_used = used % 8;
	unpacker->history.distance = distance;
}

void words_unpack(struct word_unpacker *unpacker, struct cursor *columns, u64 *words,
		  const u16 *indexes, size_t count)
{
	const u8 *codes = cursor_take(&columns[COLUMN_WORDS], count);
	u32 place = unpacker->history.place, sources[UNPACK_MAX_WORDS];
	u64 *history;

	if (!codes)
		return;
	if (G_UNLIKELY(!unpacker->history.words))
		unpacker->history.words = slots_new(HISTORY_WORDS * sizeof(u64));
	history = unpacker->history.words;
	sources_unpack(unpacker, &columns[COLUMN_DISTANCE_BITS], codes, count, sources);
	for (size_t i = 0; i < count; i++) {
		u64 *word = &words[indexes[i]];
		u8 code = codes[i];

		history[place] = *word =
			G_UNLIKELY(code >= WORD_LITERAL) ?
				literal_unpack(unpacker, columns, code, *word) :
				choose(code < WORD_AGAIN, code, history[sources[i]]);
		place = (place + 1) % HISTORY_WORDS;
	}
	unpacker->history.place = place;
}
