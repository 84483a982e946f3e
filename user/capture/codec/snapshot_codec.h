/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs and unpacks a sample's extents and registers as their changes since earlier samples. */
#pragma once

#include "capture/codec/word_codec.h"

/* What packer and unpacker both remember: each thread's memory by page. */
struct page_model {
	struct table page_numbers;
	u64 *pages;
	u64 end_addr; /* of the last extent */
};

/* Zero it to start. */
struct snapshot_packer {
	struct page_model model;
	u32 bulk_runs;
	struct word_packer words;
};

void snapshot_packer_deinit(struct snapshot_packer *packer);
void snapshot_packer_restart(struct snapshot_packer *packer);
/* Stores the first @register_count registers. Returns the size of the extents. */
u64 snapshot_pack(struct snapshot_packer *packer, const struct sample *sample, u32 register_count,
		  struct buffer *columns);

/* Zero it to start. */
struct snapshot_unpacker {
	struct page_model model;
	struct word_unpacker words;
	u64 max_size; /* in this block */
	/* The storage of the last sample. */
	struct buffer extents;
	struct buffer bytes; /* registers and chains at its start, the extents at its end */
	u32 tid;
	struct stack_extent top; /* the last extent, or an empty one */
};

void snapshot_unpacker_deinit(struct snapshot_unpacker *unpacker);
void snapshot_unpacker_restart(struct snapshot_unpacker *unpacker);
/*
 * Sets the extents and registers of @stack, which has its register set and count. With
 * @has_chains, it has their lengths too, and they follow as in format 1. False past the limits.
 */
bool snapshot_unpack(struct snapshot_unpacker *unpacker, struct cursor *columns,
		     const struct sample *sample, struct sample_stack *stack, bool has_chains);
