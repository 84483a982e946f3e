// SPDX-License-Identifier: GPL-2.0-only
#include "capture/words.h"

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

void words_unpack(struct word_unpacker *unpacker, struct cursor *columns, u64 *words, size_t count)
{
	u32 place = unpacker->history.place, distance = unpacker->history.distance;
	const u8 *codes = cursor_take(&columns[COLUMN_WORDS], count);
	struct cursor bits = columns[COLUMN_DISTANCE_BITS];
	unsigned int used = unpacker->distance_bits_used;
	u64 *history;

	if (!codes)
		return;
	word_history_prepare(&unpacker->history);
	history = unpacker->history.words;
	for (size_t i = 0; i < count; i++) {
		u8 code = codes[i];
		u64 word;

		if (G_UNLIKELY(code >= WORD_LITERAL)) {
			word = literal_unpack(unpacker, columns, code, words[i]);
		} else {
			bool is_distant = code >= WORD_DISTANCE;
			u32 rank = (u32)choose(is_distant, code - WORD_DISTANCE, 0);
			u32 extra = MAX(rank / 4, 1) - 1;
			u64 told = (rank - 4 * extra) << extra | cursor_bits(&bits, &used, extra);

			distance = (u32)choose(is_distant, told, distance);
			word = choose(code < WORD_AGAIN, code,
				      history[(place - distance) % HISTORY_WORDS]);
		}
		history[place] = words[i] = word;
		place = (place + 1) % HISTORY_WORDS;
	}
	columns[COLUMN_DISTANCE_BITS] = bits;
	unpacker->distance_bits_used = used;
	unpacker->history.place = place;
	unpacker->history.distance = distance;
}
