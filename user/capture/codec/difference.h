/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds, with vector instructions, the 8-byte words in which two stretches of memory differ. */
#pragma once

#include "base/word.h"

/* A difference is a mask with a bit for each word of a line or group. No alignment is needed. */
#define LINE_WORDS 8
#define GROUP_WORDS 64

/* Of @count > 0 groups, passes some or all of the first that are the same. Returns how many remain.
 */
static inline size_t groups_skip(const u64 *old, const u8 *bytes, size_t count);

/* The difference of a line with a whole byte for each word. */
static inline u64 line_changes(const u64 *old, const u64 *words);

#if defined(__x86_64__)

#include <immintrin.h>

static inline __m128i pair_compare(const u64 *old, const u8 *bytes, size_t index)
{
	return _mm_cmpeq_epi32(_mm_loadu_si128((const void *)(old + index)),
			       _mm_loadu_si128((const void *)(bytes + 8 * index)));
}

/* 16 bits for each word, all set if both of its halves are the same. */
static inline __m128i line_compare(const u64 *old, const u8 *bytes)
{
	__m128i low = _mm_packs_epi32(pair_compare(old, bytes, 0), pair_compare(old, bytes, 2));
	__m128i high = _mm_packs_epi32(pair_compare(old, bytes, 4), pair_compare(old, bytes, 6));

	return _mm_cmpeq_epi16(_mm_packs_epi16(low, high), _mm_set1_epi8(-1));
}

static inline u64 line_difference(const u64 *old, const u8 *bytes)
{
	__m128i same = line_compare(old, bytes);

	return (u8)~_mm_movemask_epi8(_mm_packs_epi16(same, same));
}

static inline u64 line_changes(const u64 *old, const u64 *words)
{
	__m128i same = line_compare(old, (const u8 *)words);

	return ~(u64)_mm_cvtsi128_si64(_mm_packs_epi16(same, same));
}

static inline __attribute__((target("avx2"))) u64 group_difference_avx2(const u64 *old,
									const u8 *bytes)
{
	u64 same = 0;

#pragma GCC unroll 16
	for (size_t i = 0; i < GROUP_WORDS; i += 4)
		same |= (u64)_mm256_movemask_pd((__m256d)_mm256_cmpeq_epi64(
				_mm256_loadu_si256((const void *)(old + i)),
				_mm256_loadu_si256((const void *)(bytes + 8 * i))))
			<< i;
	return ~same;
}

static inline u64 group_difference(const u64 *old, const u8 *bytes)
{
	u64 same = 0;

	if (__builtin_cpu_supports("avx2"))
		return group_difference_avx2(old, bytes);
#pragma GCC unroll 4
	for (size_t i = 0; i < GROUP_WORDS; i += 16)
		same |= (u64)_mm_movemask_epi8(
				_mm_packs_epi16(line_compare(old + i, bytes + 8 * i),
						line_compare(old + i + 8, bytes + 8 * i + 64)))
			<< i;
	return ~same;
}

/* Here no test is much quicker than the difference itself. */
static inline size_t groups_skip(const u64 *old, const u8 *bytes, size_t count)
{
	return count;
}

#elif defined(__aarch64__)

#include <arm_neon.h>

/*
 * 16 bits for each word, all set if it is the same. Moves both pointers on, which the compiler's
 * own four-register loads cannot.
 */
static inline uint16x8_t line_compare(const u64 **old, const u8 **bytes)
{
	uint16x8_t same;

	__asm__("ld1	{v0.2d-v3.2d}, [%1], #64\n"
		"ld1	{v4.2d-v7.2d}, [%2], #64\n"
		"cmeq	v0.2d, v0.2d, v4.2d\n"
		"cmeq	v1.2d, v1.2d, v5.2d\n"
		"cmeq	v2.2d, v2.2d, v6.2d\n"
		"cmeq	v3.2d, v3.2d, v7.2d\n"
		"uzp1	v0.4s, v0.4s, v1.4s\n"
		"uzp1	v2.4s, v2.4s, v3.4s\n"
		"uzp1	%0.8h, v0.8h, v2.8h\n"
		: "=w"(same), "+r"(*old), "+r"(*bytes)
		:
		: "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "memory");
	return same;
}

#define BIT_OF_EACH_BYTE 0x8040201008040201

static inline u64 line_difference(const u64 *old, const u8 *bytes)
{
	return vaddv_u8(
		vbic_u8(vcreate_u8(BIT_OF_EACH_BYTE), vmovn_u16(line_compare(&old, &bytes))));
}

static inline u64 line_changes(const u64 *old, const u64 *words)
{
	const u8 *bytes = (const u8 *)words;

	return ~vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(line_compare(&old, &bytes))), 0);
}

static inline uint8x16_t two_lines_difference(const u64 **old, const u8 **bytes)
{
	uint8x16_t low = vreinterpretq_u8_u16(line_compare(old, bytes));
	uint8x16_t high = vreinterpretq_u8_u16(line_compare(old, bytes));

	return vbicq_u8(vreinterpretq_u8_u64(vdupq_n_u64(BIT_OF_EACH_BYTE)), vuzp1q_u8(low, high));
}

static inline u64 group_difference(const u64 *old, const u8 *bytes)
{
	uint8x16_t first = two_lines_difference(&old, &bytes);
	uint8x16_t second = two_lines_difference(&old, &bytes);
	uint8x16_t third = two_lines_difference(&old, &bytes);
	uint8x16_t fourth = two_lines_difference(&old, &bytes);
	uint8x16_t sums = vpaddq_u8(vpaddq_u8(first, second), vpaddq_u8(third, fourth));

	return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

/* A comparison gives 0 or -1, so one multiplication counts the bytes that are the same in two. */
static inline size_t groups_skip(const u64 *old, const u8 *bytes, size_t count)
{
	u32 least;

	__asm__("1:\n"
		".irp	tally, mul, mla, mla, mla, mla, mla, mla, mla\n"
		"ld1	{v0.2d-v3.2d}, [%[old]], #64\n"
		"ld1	{v4.2d-v7.2d}, [%[bytes]], #64\n"
		"cmeq	v0.2d, v0.2d, v4.2d\n"
		"cmeq	v1.2d, v1.2d, v5.2d\n"
		"cmeq	v2.2d, v2.2d, v6.2d\n"
		"cmeq	v3.2d, v3.2d, v7.2d\n"
		"\\tally	v16.16b, v0.16b, v1.16b\n"
		"mla	v16.16b, v2.16b, v3.16b\n"
		".endr\n"
		"uminv	b16, v16.16b\n"
		"fmov	%w[least], s16\n"
		"tbz	%w[least], #4, 2f\n" /* below 16 */
		"sub	%[count], %[count], #1\n"
		"cbnz	%[count], 1b\n"
		"2:\n"
		: [old] "+r"(old), [bytes] "+r"(bytes), [count] "+r"(count), [least] "=&r"(least)
		:
		: "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "memory");
	return count;
}

#endif

/* A bit for each of @count words that differs. @count is below GROUP_WORDS. */
static inline u64 rest_difference(const u64 *old, const u8 *bytes, size_t count)
{
	u64 changed = 0;

	if (count < LINE_WORDS) {
		for (size_t i = 0; i < count; i++)
			changed |= (u64)(old[i] != word_at(bytes, i)) << i;
		return changed;
	}
	/* The last line may overlap the one before it. */
	changed = line_difference(old + count - LINE_WORDS, bytes + 8 * (count - LINE_WORDS))
		  << (count - LINE_WORDS);
#pragma GCC unroll 7
	for (size_t i = 0; i < MIN(count, GROUP_WORDS) - LINE_WORDS; i += LINE_WORDS)
		changed |= line_difference(old + i, bytes + 8 * i) << i;
	return changed;
}

/*
 * Sets the masks of the groups that differ among @count words, and returns a bit for each of them.
 * @starts_changed is only a guess.
 */
static inline u32 groups_difference(const u64 *old, const u8 *bytes, size_t count,
				    bool starts_changed, u64 *masks)
{
	size_t whole = count / GROUP_WORDS, rest = count % GROUP_WORDS;
	const u8 *bytes_end = bytes + 8 * GROUP_WORDS * whole;
	const u64 *old_end = old + GROUP_WORDS * whole;
	size_t left = whole && !starts_changed ? groups_skip(old, bytes, whole) : whole;
	u32 groups = 0;
	u64 mask;

	while (left) {
		size_t group = whole - left--;

		old = old_end - GROUP_WORDS * left;
		bytes = bytes_end - 8 * GROUP_WORDS * left;
		masks[group] = mask = group_difference(old - GROUP_WORDS, bytes - 8 * GROUP_WORDS);
		groups |= (u32) !!mask << group;
		/* Changes come together, and a failed skip is wasted. */
		if (left && !mask)
			left = groups_skip(old, bytes, left);
	}
	if (!rest ||
	    (whole && rest > GROUP_WORDS / 4 &&
	     !groups_skip(old_end + rest - GROUP_WORDS, bytes_end - 8 * (GROUP_WORDS - rest), 1)))
		return groups;
	masks[whole] = mask = rest_difference(old_end, bytes_end, rest);
	return groups | (u32) !!mask << whole;
}
