/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives blocks their offsets in the file, within its size limit, and indexes them. */
#pragma once

#include "capture/file/block_compressor.h"
#include "capture/file/sink.h"

/* Any thread may use it. */
struct block_allocator {
	struct capture_limit limit;
	GMutex lock;
	u64 offset; /* of the next block */
	struct block_compressor index;
	struct buffer entries; /* the offset of the last index block, then the blocks since */
	bool index_is_whole;

	/* When wrapping, what must stay in the file: the metadata since the last checkpoint. */
	GPtrArray *pinned;
	u64 pinned_size;
	u64 pinned_at;	      /* what @total_bytes was at the first block of their newest copy */
	u64 total_bytes;      /* @block_bytes and the unused ends of the laps */
	guint obsolete_count; /* how many were pinned when the newest checkpoint began */
	u64 checkpoint_at;    /* @total_bytes at that moment */

	/* Near a limit, blocks of samples wait until the metadata that names them is in the file.
	 */
	GQueue held;
	u64 held_size;
	guint older_held_count; /* how many have stayed since the last release */
	bool is_cut;		/* no more of them are written */

	_Atomic u64 dropped_samples; /* in held blocks that then found no room */
	_Atomic u64 size;	     /* of the file */
	_Atomic u64 block_bytes;     /* of all blocks so far, overwritten ones too */
	_Atomic u64 last_sample_ns;
	_Atomic u32 stream_count;
	_Atomic bool full;
};

/* Under a limit, each kind of block leaves room for those after it. */
enum block_priority {
	PRIORITY_SAMPLES,
	PRIORITY_TIMELINE,
	PRIORITY_METADATA,
	PRIORITY_END,
};

void block_allocator_init(struct block_allocator *allocator, struct capture_sink sink,
			  struct capture_limit limit);
void block_allocator_deinit(struct block_allocator *allocator);

/* These take @block over, and return false if it does not fit. */
bool block_allocator_put_samples(struct block_allocator *allocator, struct capture_sink sink,
				 GBytes *block, u32 sample_count);
bool block_allocator_put(struct block_allocator *allocator, struct capture_sink sink, GBytes *block,
			 enum block_priority priority);

/*
 * Writes the blocks that were held at the last call, if they end by @covered_ns, and so have their
 * metadata in the file. UINT64_MAX stands for all.
 */
void block_allocator_release(struct block_allocator *allocator, struct capture_sink sink,
			     u64 covered_ns);
/* For when metadata did not fit: the held blocks, which may need it, are dropped. */
void block_allocator_cut(struct block_allocator *allocator);
/* Whether the held blocks and @more bytes are a good part of the room that a limit leaves. */
bool block_allocator_is_tight(struct block_allocator *allocator, u64 more);

/* Call these around a checkpoint. Once it is whole, older metadata may be overwritten. */
void block_allocator_begin_checkpoint(struct block_allocator *allocator);
void block_allocator_end_checkpoint(struct block_allocator *allocator);

/* Writes the rest of the index and the trailer. */
void block_allocator_close(struct block_allocator *allocator, struct capture_sink sink);

/* The size at which a block should be ended, so that a limit costs little data. */
size_t block_allocator_block_size(struct block_allocator *allocator);
/* A count that rises as a wrapping file fills, else 0. Streams start a new chunk at each rise. */
u64 block_allocator_epoch(const struct block_allocator *allocator);
