// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "capture/codec/chain_codec.h"
#include "capture/codec/difference.h"

#define TABLE_SIZE (sizeof(struct caller) << CALLER_BITS)
#define FIRST_CAPACITY 32
/* A byte of COLUMN_TURNS has two counts. From this on, the rest of one is in COLUMN_LONG_TURNS. */
#define TURN_IS_LONG 15
/* The rank of an address in COLUMN_NEW_FRAMES. */
#define RANK_NEW CALLER_RANKS

void caller_table_deinit(struct caller_table *table)
{
	free(table->callers);
}

void caller_table_clear(struct caller_table *table)
{
	table->is_used = false;
}

void caller_table_allocate(struct caller_table *table)
{
	if (!table->callers)
		table->callers = aligned_alloc(sizeof(struct caller), TABLE_SIZE);
	g_assert(table->callers);
	memset(table->callers, 0, TABLE_SIZE);
	table->is_used = true;
}

void last_chain_deinit(struct last_chain *last)
{
	if (last->end)
		g_free(last->end - last->capacity);
}

static __attribute__((noinline)) void last_chain_grow(struct last_chain *last, u32 length)
{
	u32 capacity = MAX(FIRST_CAPACITY, length + length / 2);
	u64 *end = g_new(u64, capacity) + capacity;

	if (last->length)
		memcpy(end - last->length, last->end - last->length, last->length * sizeof(u64));
	last_chain_deinit(last);
	last->end = end;
	last->capacity = capacity;
}

/* Returns the chain's first frame. Those that it had before stay at the root's end. */
static inline u64 *last_chain_resize(struct last_chain *last, u32 length)
{
	if (G_UNLIKELY(length > last->capacity))
		last_chain_grow(last, length);
	last->length = length;
	return last->end - length;
}

/* A callee that is met again gains one rank, so that the common ones gather at the front. */
static inline void callee_promote(struct caller *caller, size_t rank, u64 addr)
{
	size_t better = rank - !!rank;

	caller->callees[rank] = caller->callees[better];
	caller->callees[better] = addr;
}

/* The callees of one call site mostly lie in one function. */
static inline u64 callee_expected(const struct caller *caller, u64 caller_addr)
{
	return caller->callees[0] ?: caller->leaf ?: caller_addr;
}

static inline void callee_add(struct caller *caller, u64 addr)
{
	size_t rank = 0;

	while (rank < CALLER_RANKS - 1 && caller->callees[rank])
		rank++;
	caller->callees[rank] = addr;
}

/* How many frames two chains have in common at their root, of at most @length. */
static inline size_t frames_shared(const u64 *old_end, const u64 *end, size_t length)
{
	const u64 *old = old_end, *frame = end, *leaf_line = end - length + LINE_WORDS;
	u64 changed;

	if (length < LINE_WORDS) {
		while (length-- && *--old == frame[-1])
			frame--;
		return (size_t)(end - frame);
	}
	do {
		old -= LINE_WORDS;
		frame -= LINE_WORDS;
		changed = line_changes(old, frame);
	} while (!changed && frame >= leaf_line);
	/* The last line may overlap the one before it. */
	if (!changed) {
		frame = end - length;
		changed = line_changes(old_end - length, frame);
		if (!changed)
			return length;
	}
	return (size_t)(end - frame) - LINE_WORDS + (size_t)__builtin_clzll(changed) / 8;
}

static __attribute__((noinline)) u8 long_turn_pack(size_t dropped, size_t added,
						   struct buffer *columns)
{
	if (dropped >= TURN_IS_LONG)
		buffer_varint(&columns[COLUMN_LONG_TURNS], dropped - TURN_IS_LONG);
	if (added >= TURN_IS_LONG)
		buffer_varint(&columns[COLUMN_LONG_TURNS], added - TURN_IS_LONG);
	return (u8)(MIN(dropped, TURN_IS_LONG) << 4 | MIN(added, TURN_IS_LONG));
}

static inline u8 frame_pack(struct caller *caller, u64 caller_addr, u64 addr,
			    struct buffer *columns)
{
	if (caller->callees[0] == addr)
		return 0;
#pragma GCC unroll 8
	for (u8 rank = 1; rank < CALLER_RANKS; rank++) {
		if (caller->callees[rank] == addr) {
			callee_promote(caller, rank, addr);
			return rank;
		}
	}
	buffer_varint(&columns[COLUMN_NEW_FRAMES],
		      zigzag(addr - callee_expected(caller, caller_addr)));
	callee_add(caller, addr);
	return RANK_NEW;
}

void chain_pack(const struct caller_table *table, struct last_chain *last, enum chain_root root,
		const u64 *chain, u32 length, struct buffer *columns)
{
	size_t kept = frames_shared(last->end, chain + length, MIN(length, last->length));
	size_t dropped = last->length - kept, added = length - kept;
	u64 caller_addr, *frames = last_chain_resize(last, length);
	const struct caller_table callers = *table;
	u8 *ranks;

	buffer_byte(&columns[COLUMN_TURNS], G_LIKELY(MAX(dropped, added) < TURN_IS_LONG) ?
						    (u8)(dropped << 4 | added) :
						    long_turn_pack(dropped, added, columns));
	if (!added)
		return;
	caller_addr = kept ? chain[added] : root;
	buffer_reserve(&columns[COLUMN_RANKS], added);
	ranks = columns[COLUMN_RANKS].at;
	columns[COLUMN_RANKS].at += added;
	while (added--) {
		u64 addr = frames[added] = chain[added];

		*ranks++ =
			frame_pack(caller_find(&callers, caller_addr), caller_addr, addr, columns);
		caller_addr = addr;
	}
}

static inline u64 turn_count_unpack(u8 count, struct cursor *columns)
{
	if (G_LIKELY(count < TURN_IS_LONG))
		return count;
	return TURN_IS_LONG + cursor_count(&columns[COLUMN_LONG_TURNS], SAMPLE_MAX_USER_CHAIN);
}

static inline u64 frame_unpack(struct caller *caller, u64 caller_addr, u8 rank,
			       struct cursor *columns)
{
	u64 addr;

	if (G_LIKELY(rank < RANK_NEW)) {
		addr = caller->callees[rank];
		callee_promote(caller, rank, addr);
		return addr;
	}
	addr = callee_expected(caller, caller_addr) +
	       unzigzag(cursor_varint(&columns[COLUMN_NEW_FRAMES]));
	callee_add(caller, addr);
	return addr;
}

bool chain_unpack(const struct caller_table *table, struct last_chain *last, enum chain_root root,
		  u32 max_length, struct cursor *columns)
{
	u8 turn = cursor_u8(&columns[COLUMN_TURNS]);
	u64 dropped = turn_count_unpack(turn >> 4, columns);
	u64 added = turn_count_unpack(turn & 15, columns);
	u64 kept = last->length - dropped, length = kept + added, caller_addr, *frames;
	const u8 *ranks = cursor_take(&columns[COLUMN_RANKS], added);

	if (dropped > last->length || !length || length > max_length ||
	    columns[COLUMN_RANKS].failed)
		return false;
	frames = last_chain_resize(last, (u32)length);
	caller_addr = kept ? frames[added] : root;
	while (added--)
		frames[added] = caller_addr = frame_unpack(caller_find(table, caller_addr),
							   caller_addr, *ranks++, columns);
	return true;
}
