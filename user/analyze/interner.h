/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers distinct keys from 0, in the order in which they are first met. */
#pragma once

#include "base/table.h"

/* For keys that are strings of bytes. Zero it to start. */
struct interner {
	struct table ids;
	GArray *keys;
	GStringChunk *storage;
};

void interner_deinit(struct interner *interner);

typedef struct interner Interner;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Interner, interner_deinit)

/* A structure that serves as @key must have no padding. */
u32 interner_add(struct interner *interner, const void *key, size_t size);
u32 interner_add_text(struct interner *interner, const char *text);
/* Lives as long as the interner. */
const char *interner_text(const struct interner *interner, u32 id);

static inline u32 interner_count(const struct interner *interner)
{
	return (u32)interner->ids.count;
}

/*
 * For keys of 64 bits: the index of the element of @array that belongs to @key. For a new key,
 * @fresh is appended. @indexes has 1 + the index for each key.
 */
static inline u32 array_intern(GArray *array, struct table *indexes, u64 key, const void *fresh)
{
	u64 found = table_get(indexes, key);

	if (G_UNLIKELY(!found)) {
		found = g_array_append_vals(array, fresh, 1)->len;
		table_put(indexes, key, found);
	}
	return (u32)(found - 1);
}

/* The element at @index, for which the array grows if it must. */
#define array_reach(array, type, index)                                                          \
	(&g_array_index((index) < (array)->len ? (array) : g_array_set_size(array, (index) + 1), \
			type, index))
