/* SPDX-License-Identifier: GPL-2.0-only */
/* A sorted list of address ranges, which may nest, searched for those that hold an address. */
#pragma once

#include "base/types.h"

/* Bounds the nested ranges that one search skips, and those that ranges_for_each() visits. */
#define RANGES_MAX_DEPTH 2048

struct addr_range {
	u64 addr;
	u64 end_addr;
	u64 value;
	size_t outer; /* the last range before this one that ends later, counted from 1; or 0 */
};

/* Zero it, add all ranges, sort, and then search. */
struct ranges {
	struct addr_range *items;
	size_t count;
	size_t capacity;
};

void ranges_deinit(struct ranges *ranges);
void ranges_add(struct ranges *ranges, u64 addr, u64 end_addr, u64 value);
/* By address; at one address the longest comes first, and of equal ones the highest value. */
void ranges_sort(struct ranges *ranges);

/* How many ranges start at or below @addr. */
size_t ranges_rank(const struct ranges *ranges, u64 addr);
/* The innermost range that holds @addr, or NULL. Of equal ones, that with the lowest value. */
const struct addr_range *ranges_find(const struct ranges *ranges, u64 addr);
/* The next range around @addr that is further out than @range, or NULL. */
const struct addr_range *ranges_next(const struct ranges *ranges, const struct addr_range *range,
				     u64 addr);

#define ranges_for_each(range, ranges, addr)                                                       \
	for (size_t left_ = RANGES_MAX_DEPTH; left_; left_ = 0)                                    \
		for (const struct addr_range *range = ranges_find(ranges, addr); range && left_--; \
		     range = ranges_next(ranges, range, addr))
