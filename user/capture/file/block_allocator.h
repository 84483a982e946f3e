/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file/block_compressor.h"
#include "capture/writer.h"

/* Gives blocks their offsets in the file, within its limit, and indexes them. Thread-safe. */
struct block_allocator {
	struct capture_limit limit;
	GMutex lock;
	u64 offset; /* of the next block */
	struct block_compressor index;
	struct buffer entries; /* the offset of the last index block, then the blocks since */
	bool index_is_whole;

	/* When wrapping: the facts and the timeline from the last checkpoint on. */
	GPtrArray *anchor;
	u64 anchor_size;
	u64 anchor_at; /* what @passed was at the first block of their newest copy */
	u64 passed;    /* @placed and the unused ends of the laps */

	_Atomic u64 size;   /* of the file */
	_Atomic u64 placed; /* all bytes so far, overwritten ones too */
	_Atomic u64 last_sample_ns;
	_Atomic u32 stream_count;
	_Atomic bool full;
};

/* Under a limit, each kind of block leaves room for those after it. */
enum claim {
	CLAIM_SAMPLES,
	CLAIM_METADATA,
	CLAIM_END,
};

void block_allocator_init(struct block_allocator *allocator, struct capture_sink sink,
			  struct capture_limit limit);
void block_allocator_deinit(struct block_allocator *allocator);

/* Takes @block over. False if it did not fit. */
bool block_allocator_put(struct block_allocator *allocator, struct capture_sink sink, GBytes *block,
			 enum claim claim);

/* Where a checkpoint begins. */
struct block_allocator_mark {
	guint anchor_length;
	u64 passed;
};

struct block_allocator_mark block_allocator_mark(struct block_allocator *allocator);
/* The checkpoint that began at @mark is whole, so what came before it may be overwritten. */
void block_allocator_release(struct block_allocator *allocator, struct block_allocator_mark mark);

/* Writes the rest of the index and the trailer. */
void block_allocator_close(struct block_allocator *allocator, struct capture_sink sink);

/* The size at which a block should be ended, so that a limit costs little data. */
size_t block_allocator_block_size(struct block_allocator *allocator);
/* Changes when a wrapping file needs new chunks, so that it can lose the old ones; else 0. */
u64 block_allocator_epoch(const struct block_allocator *allocator);

struct block_allocator *capture_writer_allocator(struct capture_writer *writer);
