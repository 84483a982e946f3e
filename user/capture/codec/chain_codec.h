/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Packs and unpacks a call chain as the frames that it drops from an earlier one and those that it
 * adds, each by its rank among its caller's known callees.
 */
#pragma once

#include "base/cursor.h"
#include "capture/codec/columns.h"

#define CALLER_BITS 12
#define CALLER_RANKS 7

/* One cache line about a return address. Addresses with one hash share it, and only pack worse. */
struct caller {
	u64 callees[CALLER_RANKS]; /* the return addresses next to it on the leaf's side, or 0 */
	u64 leaf;		   /* an address that was sampled in its call, or 0 */
};

/* What packer and unpacker both remember of who calls whom. Zero it to start. */
struct caller_table {
	struct caller *callers;
	bool is_used;
};

void caller_table_deinit(struct caller_table *table);
void caller_table_clear(struct caller_table *table);
void caller_table_allocate(struct caller_table *table);

/* Before the first look-up since the table was cleared. */
static inline void caller_table_use(struct caller_table *table)
{
	if (G_UNLIKELY(!table->is_used))
		caller_table_allocate(table);
}

static inline struct caller *caller_find(const struct caller_table *table, u64 addr)
{
	return &table->callers[hash_u64(addr) >> (64 - CALLER_BITS)];
}

/* The caller of a chain's outermost frame. */
enum chain_root {
	ROOT_USER,
	ROOT_KERNEL,
};

/* An address in the function that @caller, the entry for @addr, calls; or else @addr. */
static inline u64 leaf_expected(const struct caller *caller, u64 addr)
{
	return caller->leaf ?: caller->callees[0] ?: addr;
}

/* The last chain, leaf first. It grows down from the end of its storage. Zero it to start. */
struct last_chain {
	u64 *end;
	u32 length;
	u32 capacity;
};

void last_chain_deinit(struct last_chain *last);

/* Both leave the chain in @last. */
void chain_pack(const struct caller_table *table, struct last_chain *last, enum chain_root root,
		const u64 *chain, u32 length, struct buffer *columns);
/* False if it would be empty or longer than @max_length. */
bool chain_unpack(const struct caller_table *table, struct last_chain *last, enum chain_root root,
		  u32 max_length, struct cursor *columns);
