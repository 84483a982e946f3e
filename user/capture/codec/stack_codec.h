/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs and unpacks a sample's stack as its changes since earlier samples of the thread. */
#pragma once

#include "capture/codec/word_codec.h"

/* What packer and unpacker both remember: each thread's memory by page. Zero it to start. */
struct stack_model {
	struct table page_numbers;
	u64 *pages;
	u64 end_addr; /* of the last extent */
};

void stack_model_deinit(struct stack_model *model);
void stack_model_clear(struct stack_model *model);

/* Zero it to start. */
struct stack_packer {
	struct stack_model model;
	u32 bulk_runs;
	struct word_packer words;
};

void stack_pack(struct stack_packer *packer, const struct sample *sample, struct buffer *columns);

/* Zero it to start. */
struct stack_unpacker {
	struct stack_model model;
	struct word_unpacker words;
	u64 max_snapshot_size; /* in this block; for the caller to set */
	/* The stack of the last sample, and its storage. */
	struct sample_stack stack;
	struct buffer extents;
	struct buffer bytes; /* registers and chains at its start, the extents at its end */
	u32 tid;
	struct stack_extent top; /* the last extent, or an empty one */
};

void stack_unpacker_deinit(struct stack_unpacker *unpacker);
/* Sets @sample->stack. False if its shape is past the limits. */
bool stack_unpack(struct stack_unpacker *unpacker, struct cursor *columns, struct sample *sample);
