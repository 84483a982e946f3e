// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds the vector comparisons of capture/codec/difference.h against a plain one. Prints
 * how many cases agree, or fails at the first that does not.
 */
#include <stdio.h>
#include <stdlib.h>

#include "capture/codec/difference.h"

#define WORDS 512
#define CASES_PER_COUNT 40

static u64 old[WORDS];
static u8 storage[8 * WORDS + 8];

static bool groups_agree(const u8 *bytes, size_t count, bool starts_changed)
{
	u64 masks[WORDS / GROUP_WORDS];
	u32 groups = groups_difference(old, bytes, count, starts_changed, masks);

	for (size_t i = 0; i < WORDS; i++) {
		size_t group = i / GROUP_WORDS;
		bool is_found = groups >> group & 1 && masks[group] >> i % GROUP_WORDS & 1;

		if (is_found != (i < count && old[i] != word_at(bytes, i)))
			return false;
	}
	return true;
}

static bool line_agrees(const u8 *bytes)
{
	u64 words[LINE_WORDS], changes = 0;

	memcpy(words, bytes, sizeof(words));
	for (size_t i = 0; i < LINE_WORDS; i++)
		changes |= old[i] != words[i] ? (u64)0xff << 8 * i : 0;
	return line_changes(old, words) == changes;
}

int main(void)
{
	unsigned int cases = 0;

	for (size_t i = 0; i < WORDS; i++)
		old[i] = (u64)random() * (u64)random();
	for (size_t count = 1; count <= WORDS; count++) {
		for (int turn = 0; turn < CASES_PER_COUNT; turn++, cases++) {
			u8 *bytes = memcpy(storage + turn % 8, old, sizeof(old));

			/* Single bits, also just past the end; now and then many of them. */
			for (int flips = turn % 10 == 9 ? 300 : turn % 3; flips; flips--)
				bytes[random() % (8 * MIN(count + 1, WORDS))] ^= 1 << random() % 8;
			if (!groups_agree(bytes, count, turn / 20) || !line_agrees(bytes))
				return 1;
		}
	}
	printf("%u\n", cases);
	return 0;
}
