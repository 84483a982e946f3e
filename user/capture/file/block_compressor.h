/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "capture/file/block.h"

/* Makes the blocks of one stream. Those of a chunk continue one zstd frame. */
struct deflater {
	ZSTD_CCtx *zstd;
	struct block_header header; /* of the block being made */
	struct buffer out;
	size_t plain_start; /* in @out, or 0 */
	u64 snapshot_size;  /* of the largest in the block; for its user to raise */
};

void deflater_init(struct deflater *deflater, enum block_kind kind, u16 stream, int level,
		   int window_log);
void deflater_deinit(struct deflater *deflater);

/* Between blocks: the next one starts a chunk. */
void deflater_restart(struct deflater *deflater);
/* Before the first block: looks for matches only every so many bytes; 0 for all. */
void deflater_set_stride(struct deflater *deflater, int stride);
void deflater_add(struct deflater *deflater, const void *bytes, size_t size);
/* What is added from here on is of another kind, and gets entropy tables of its own. */
void deflater_divide(struct deflater *deflater);
/* What is added from here to the end of the block is stored as it is. */
void deflater_bypass(struct deflater *deflater);
/* The block, whose header lacks only its own checksum. */
GBytes *deflater_finish(struct deflater *deflater, u64 first_ns, u64 last_ns, u32 sample_count);
