/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A hash table from 64-bit keys to values other than 0, for look-ups that run once per sample or
 * frame and cannot afford GHashTable's indirect calls. Zero it to start.
 */
#pragma once

#include "base/types.h"

struct table_slot {
	u64 key;
	u64 value; /* 0 in a free slot */
};

struct table {
	struct table_slot *slots;
	size_t capacity; /* a power of two, or 0 */
	size_t count;
	unsigned int shift;
};

/* Zeroed memory that is read at random, for g_free(). @size is a power of two. */
void *slots_new(size_t size);

void table_deinit(struct table *table);

typedef struct table Table;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_deinit)

void table_clear(struct table *table);
/* Adds or replaces. */
void table_put(struct table *table, u64 key, u64 value);

/* The top bits of the result are the well-mixed ones. */
static inline u64 hash_u64(u64 key)
{
	return key * 0x9e3779b97f4a7c15ULL;
}

/* The slot that holds @key or would take it. The table must have a capacity. */
static inline struct table_slot *table_probe(const struct table *table, u64 key)
{
	size_t index = hash_u64(key) >> table->shift;

	while (table->slots[index].value && table->slots[index].key != key)
		index = (index + 1) & (table->capacity - 1);
	return &table->slots[index];
}

/* 0 if @key is absent. */
static inline u64 table_get(const struct table *table, u64 key)
{
	return table->slots ? table_probe(table, key)->value : 0;
}

static inline void table_prefetch(const struct table *table, u64 key)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[hash_u64(key) >> table->shift]);
}

static inline void table_increment(struct table *table, u64 key)
{
	struct table_slot *slot = table->slots ? table_probe(table, key) : NULL;

	if (G_LIKELY(slot && slot->value))
		slot->value++;
	else
		table_put(table, key, 1);
}
