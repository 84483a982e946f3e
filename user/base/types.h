/* SPDX-License-Identifier: GPL-2.0-only */
/* The integer types, units and loops that every file uses. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#include <glib.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

struct blob {
	const void *bytes;
	size_t size;
};

#define KIB ((u64)1 << 10)
#define MIB ((u64)1 << 20)
#define GIB ((u64)1 << 30)

#define NS_PER_US ((u64)1000)
#define NS_PER_MS ((u64)1000000)
#define NS_PER_S ((u64)1000000000)

#define BLIP_VERSION "0.1.0"

/* Points @item at each element of a GArray in turn. */
#define array_for_each(type, item, array)                \
	for (type *item = (type *)(void *)(array)->data; \
	     item && item < (type *)(void *)(array)->data + (array)->len; item++)

/* Sets @item to each pointer of a GPtrArray that holds no NULL. */
#define pointers_for_each(type, item, array)                                    \
	for (type **item##_at = (type **)(array)->pdata, *item;                 \
	     item##_at && item##_at < (type **)(array)->pdata + (array)->len && \
	     (item = *item##_at);                                               \
	     item##_at++)

/* The result that a sort's comparison wants, without the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* G_UNLIKELY() means one time in ten, which is often enough to take registers from a hot loop. */
#define RARELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.999)
