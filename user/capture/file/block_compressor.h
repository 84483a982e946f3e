/* SPDX-License-Identifier: GPL-2.0-only */
/* Compresses the blocks of one stream; those of a chunk continue one zstd frame. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "capture/file/block.h"

struct block_compressor {
	ZSTD_CCtx *zstd;
	struct block_header header; /* of the block being made */
	struct buffer out;
	size_t plain_start; /* where the uncompressed bytes start in @out, or 0 */
	/* For the caller to set: the size of the block's largest snapshot, and all its frames. */
	u64 snapshot_size;
	u64 frame_count;
};

void block_compressor_init(struct block_compressor *compressor, enum block_kind kind, u16 stream,
			   int level, int window_log);
void block_compressor_deinit(struct block_compressor *compressor);

/* Between blocks: the next one starts a chunk. */
void block_compressor_restart(struct block_compressor *compressor);
/* Before a chunk's first bytes: zstd is to look for matches only every @stride bytes. */
void block_compressor_set_stride(struct block_compressor *compressor, int stride);
void block_compressor_add(struct block_compressor *compressor, const void *bytes, size_t size);
/* What is added from here on is of another kind, and gets entropy tables of its own. */
void block_compressor_divide(struct block_compressor *compressor);
/* What is added from here to the end of the block is stored as it is. */
void block_compressor_bypass(struct block_compressor *compressor);
/* The block, whose header lacks only its own checksum. */
GBytes *block_compressor_finish(struct block_compressor *compressor, u64 first_ns, u64 last_ns,
				u32 sample_count);
