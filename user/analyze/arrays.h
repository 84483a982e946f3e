/* SPDX-License-Identifier: GPL-2.0-only */
/* Macros for the GArrays of aggregators: grow to an index, find or add by key, and sort. */
#pragma once

#include "base/table.h"

/* Points to the element at @index, after growing the array if it is too short. */
#define array_reach(array, type, index)                                                          \
	(&g_array_index((index) < (array)->len ? (array) : g_array_set_size(array, (index) + 1), \
			type, index))

/*
 * Returns the index of the element for @key; the table @indexes maps keys to 1 + their index. Only
 * for a new key is the last argument evaluated, and what it points to appended.
 */
#define array_intern(array, indexes, key, ...)                                      \
	({                                                                          \
		u64 key_ = (key), found_ = table_get(indexes, key_);                \
		if (G_UNLIKELY(!found_)) {                                          \
			found_ = g_array_append_vals(array, (__VA_ARGS__), 1)->len; \
			table_put(indexes, key_, found_);                           \
		}                                                                   \
		(u32)(found_ - 1);                                                  \
	})

/* A stable sort by a member of type u64. @order is least_first or most_first. */
#define array_sort_by(array, type, member, order) \
	g_array_sort_with_data(array, order, GSIZE_TO_POINTER(offsetof(type, member)))

static inline int least_first(const void *a, const void *b, void *offset)
{
	return COMPARE(G_STRUCT_MEMBER(u64, a, offset), G_STRUCT_MEMBER(u64, b, offset));
}

static inline int most_first(const void *a, const void *b, void *offset)
{
	return least_first(b, a, offset);
}
