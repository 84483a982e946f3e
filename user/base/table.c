// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/table.h"

#define FIRST_CAPACITY 64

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
	table->slots = g_new0(struct table_slot, table->capacity);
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
