/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "capture/file/block.h"

/* Makes the blocks of one stream. Those of a chunk continue one zstd frame. */
struct block_compressor {
	ZSTD_CCtx *zstd;
	struct block_header header; /* of the block being made */
	struct buffer out;
	size_t plain_start; /* in @out, or 0 */
	u64 snapshot_size;  /* of the largest in the block; for its user to raise */
};

void block_compressor_init(struct block_compressor *compressor, enum block_kind kind, u16 stream,
			   int level, int window_log);
void block_compressor_deinit(struct block_compressor *compressor);

/* Between blocks: the next one starts a chunk. */
void block_compressor_restart(struct block_compressor *compressor);
/* Before the first block: looks for matches only every so many bytes; 0 for all. */
void block_compressor_set_stride(struct block_compressor *compressor, int stride);
void block_compressor_add(struct block_compressor *compressor, const void *bytes, size_t size);
/* What is added from here on is of another kind, and gets entropy tables of its own. */
void block_compressor_divide(struct block_compressor *compressor);
/* What is added from here to the end of the block is stored as it is. */
void block_compressor_bypass(struct block_compressor *compressor);
/* The block, whose header lacks only its own checksum. */
GBytes *block_compressor_finish(struct block_compressor *compressor, u64 first_ns, u64 last_ns,
				u32 sample_count);
