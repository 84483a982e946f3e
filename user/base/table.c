// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/table.h"

#define FIRST_CAPACITY 64
#define HUGE_PAGE_SIZE (2 * MIB)

void *slots_new(size_t size)
{
	void *slots;

	if (size < HUGE_PAGE_SIZE)
		return g_malloc0(size);
	/* With small pages, each look-up would miss the TLB as well as the cache. */
	slots = aligned_alloc(HUGE_PAGE_SIZE, size);
	if (!slots)
		g_error("cannot allocate %zu bytes", size);
	madvise(slots, size, MADV_HUGEPAGE);
	return memset(slots, 0, size);
}

void table_deinit(struct table *table)
{
	g_free(table->slots);
	*table = (struct table){};
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, table->capacity * sizeof(*table->slots));
	table->count = 0;
}

static void table_grow(struct table *table)
{
	struct table old = *table;

	table->capacity = old.slots ? 2 * old.capacity : FIRST_CAPACITY;
	table->shift = 64 - (unsigned int)__builtin_ctzll(table->capacity);
	table->slots = slots_new(table->capacity * sizeof(*table->slots));
	for (size_t i = 0; old.slots && i < old.capacity; i++)
		if (old.slots[i].value)
			*table_probe(table, old.slots[i].key) = old.slots[i];
	g_free(old.slots);
}

void table_put(struct table *table, u64 key, u64 value)
{
	struct table_slot *slot;

	if (2 * table->count >= table->capacity)
		table_grow(table);
	slot = table_probe(table, key);
	table->count += !slot->value;
	*slot = (struct table_slot){ .key = key, .value = value };
}
