// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "base/ranges.h"

void ranges_deinit(struct ranges *ranges)
{
	g_free(ranges->items);
	*ranges = (struct ranges){};
}

void ranges_add(struct ranges *ranges, u64 addr, u64 end_addr, u64 value)
{
	if (ranges->count == ranges->capacity) {
		ranges->capacity = MAX(ranges->capacity * 2, 16);
		ranges->items = g_renew(struct addr_range, ranges->items, ranges->capacity);
	}
	ranges->items[ranges->count++] = (struct addr_range){ addr, end_addr, value };
}

static int range_compare(const void *left, const void *right)
{
	const struct addr_range *a = left, *b = right;

	if (a->addr != b->addr)
		return COMPARE(a->addr, b->addr);
	return COMPARE(b->end_addr, a->end_addr) ?: COMPARE(b->value, a->value);
}

void ranges_sort(struct ranges *ranges)
{
	if (!ranges->count)
		return;
	qsort(ranges->items, ranges->count, sizeof(*ranges->items), range_compare);
	for (size_t i = 0; i < ranges->count; i++) {
		size_t outer = i;

		while (outer && ranges->items[outer - 1].end_addr <= ranges->items[i].end_addr)
			outer = ranges->items[outer - 1].outer;
		ranges->items[i].outer = outer;
	}
}

size_t ranges_rank(const struct ranges *ranges, u64 addr)
{
	const struct addr_range *items = ranges->items;
	size_t low = 0, count = ranges->count;

	/* No branch depends on the addresses, since none could be predicted. */
	for (; count > 1; count -= count / 2) {
		__builtin_prefetch(&items[low + count / 4]);
		__builtin_prefetch(&items[low + count / 2 + count / 4]);
		low = items[low + count / 2].addr <= addr ? low + count / 2 : low;
	}
	return low + (count && items[low].addr <= addr);
}

static const struct addr_range *ranges_find_among(const struct ranges *ranges, size_t count,
						  u64 addr)
{
	for (int depth = 0; count && depth < RANGES_MAX_DEPTH; depth++) {
		if (ranges->items[count - 1].end_addr > addr)
			return &ranges->items[count - 1];
		count = ranges->items[count - 1].outer;
	}
	return NULL;
}

const struct addr_range *ranges_find(const struct ranges *ranges, u64 addr)
{
	return ranges_find_among(ranges, ranges_rank(ranges, addr), addr);
}

const struct addr_range *ranges_next(const struct ranges *ranges, const struct addr_range *range,
				     u64 addr)
{
	return ranges_find_among(ranges, (size_t)(range - ranges->items), addr);
}
