/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/types.h>

#define BIT(n) (1UL << (n))
#define BIT_ULL(n) (1ULL << (n))
#define GENMASK(high, low) (~0UL >> (63 - (high)) & ~0UL << (low))
#define GENMASK_ULL(high, low) (~0ULL >> (63 - (high)) & ~0ULL << (low))

#define __ffs(word) ((unsigned int)__builtin_ctzll(word))
#define hweight64(word) __builtin_popcountll(word)
#define sign_extend64(value, sign_bit) ((s64)((value) << (63 - (sign_bit))) >> (63 - (sign_bit)))
