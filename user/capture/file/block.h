/* SPDX-License-Identifier: GPL-2.0-only */
/* The headers and limits of a capture file and its blocks, as in docs/capture-format.md. */
#pragma once

#include <xxhash.h>

#include "base/types.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define FILE_MAGIC "\211BLIP\r\n\032"
#define FILE_VERSION 2
#define FILE_OLDEST_VERSION 1

enum file_flag {
	FILE_WRAPS = 1 << 0,
};

struct file_header {
	char magic[8];
	u16 version;
	u16 size;
	u32 flags; /* enum file_flag; a reader refuses one that it does not know */
};

#define TRAILER_MAGIC "BLIP END"

struct file_trailer {
	u64 index_offset; /* of the last index block, or 0 */
	char magic[8];
};

#define BLOCK_MARKER 0x4b4c42b1U /* "\261BLK" */
/* A whole snapshot of the largest size, with nothing gained by packing, stays below this. */
#define BLOCK_MAX_SIZE (3 * GIB)
#define BLOCK_MAX_WINDOW_LOG 20
#define BLOCK_MAX_STREAMS 2048
/*
 * How much a block may hold for each byte that it takes in the file. A writer pads a block that
 * packs better, so that no recording exceeds these ratios, and a reader's work follows the file's
 * size.
 */
#define BLOCK_COLUMNS_RATIO 1024
#define BLOCK_RECORDS_RATIO 128
#define BLOCK_FRAMES_RATIO 256
#define BLOCK_SNAPSHOT_RATIO 4096 /* for what a snapshot has above the free size */
#define BLOCK_FREE_SNAPSHOT (16 * MIB)

enum block_kind {
	BLOCK_FACTS = 1,
	BLOCK_TIMELINE = 2,
	BLOCK_SAMPLES = 3,
	BLOCK_INDEX = 4,
	BLOCK_SCHED_INTERVALS = 5,
};

struct block_header {
	u32 marker;
	u32 header_checksum; /* of the fields below, seeded with the block's offset */
	u64 checksum;	     /* of the payload */
	u64 first_ns;
	u64 last_ns;
	u16 kind; /* enum block_kind */
	u16 stream;
	u32 number;   /* counts the blocks of one kind and stream */
	u32 chunk;    /* the number of the chunk's first block */
	u32 size;     /* of the payload */
	u32 raw_size; /* of the payload once decompressed */
	u32 sample_count;
};

/* An entry of the index. */
struct block {
	u64 offset;
	struct block_header header;
};

G_STATIC_ASSERT(sizeof(struct file_header) == 16 && sizeof(struct block) == 64);

/* The seed keeps a block that merely lies inside another's payload from passing as one. */
static inline u32 block_header_checksum(const struct block_header *header, u64 offset)
{
	return (u32)XXH3_64bits_withSeed(&header->checksum,
					 sizeof(*header) - offsetof(struct block_header, checksum),
					 offset);
}

static inline bool block_has_columns(const struct block_header *header)
{
	return header->kind == BLOCK_SAMPLES || header->kind == BLOCK_SCHED_INTERVALS;
}

static inline u64 block_max_raw_size(const struct block_header *header)
{
	return (sizeof(*header) + header->size) *
	       (block_has_columns(header) ? BLOCK_COLUMNS_RATIO : BLOCK_RECORDS_RATIO);
}

static inline u64 block_max_snapshot_size(const struct block_header *header)
{
	return BLOCK_FREE_SNAPSHOT + (u64)header->size * BLOCK_SNAPSHOT_RATIO;
}

/* Of all call chains together. */
static inline u64 block_max_frame_count(const struct block_header *header)
{
	return (sizeof(*header) + header->size) * BLOCK_FRAMES_RATIO;
}

static inline bool block_starts_chunk(const struct block_header *header)
{
	return header->number == header->chunk;
}

static inline u64 block_end(const struct block *block)
{
	return block->offset + sizeof(block->header) + block->header.size;
}
