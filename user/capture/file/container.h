/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens a capture file as a set of blocks, and checks and decompresses each on request. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "capture/file/block.h"

struct container {
	int fd;
	u64 base; /* where the capture starts in @fd */
	u64 size;
	struct file_header header;
	bool has_trailer;
	GArray *blocks; /* of struct block, by kind, stream, number and offset */
};

/* Checks the header, and reads the index or rebuilds it. Deinit it also after a failure. */
bool container_init(struct container *container, int fd, u64 base, u64 size, const char *name,
		    GError **error);
void container_deinit(struct container *container);
/* Reads all blocks: whether each has its checksum, and none is missing between two others. */
bool container_is_intact(struct container *container);

/* Whether @b is @a written a second time. */
static inline bool block_is_copy(const struct block *a, const struct block *b)
{
	return a->header.kind == b->header.kind && a->header.stream == b->header.stream &&
	       a->header.number == b->header.number;
}

/* Decompresses the blocks of one stream. Zero it to start. */
struct block_decompressor {
	ZSTD_DCtx *zstd;
	struct buffer stored;
	struct buffer raw;
	bool in_chunk; /* the block numbered @next can continue it */
	u32 next;
};

void block_decompressor_deinit(struct block_decompressor *decompressor);

/*
 * Points @records at the contents of @block, until the next call. False if the block is damaged,
 * or continues a chunk that was not read up to it.
 */
bool block_read(struct container *container, struct block_decompressor *decompressor,
		const struct block *block, struct cursor *records);
