/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs and unpacks a sample's stack: says which parts it has, and hands each to its codec. */
#pragma once

#include "capture/codec/chain_codec.h"
#include "capture/codec/snapshot_codec.h"

/* Threads share so many last chains, by their TID. */
#define CHAIN_SLOTS 64
/* A longer user chain is remembered in one place for all threads, which bounds the memory. */
#define CHAIN_SLOT_MAX_LENGTH 16384

/* All of a stack that seldom changes between samples. As stored, apart from @parts. */
struct stack_shape {
	u16 parts; /* enum sample_part */
	u8 register_set;
	u8 cut;
	u8 traits;
	u8 form;
	u8 chain_end;
	u8 register_count;
};

/* What packer and unpacker both remember. */
struct stack_model {
	struct stack_shape shapes[2]; /* the last, by the low bit of the mode */
	struct caller_table callers;
	struct last_chain long_chain;
	struct last_chain user_chains[CHAIN_SLOTS];
	struct last_chain kernel_chains[CHAIN_SLOTS];
};

/* What the stacks of a block make a reader hold and do. See block.h for the limits. */
struct stack_load {
	u64 snapshot_size; /* of the largest */
	u64 frame_count;   /* of all chains */
};

/* Zero it to start, and its load with each block. */
struct stack_packer {
	struct stack_load load;
	struct stack_model model;
	struct snapshot_packer snapshots;
};

void stack_packer_deinit(struct stack_packer *packer);
void stack_packer_restart(struct stack_packer *packer);
/* For a stack of any other form than STACK_UNWOUND. */
void stack_pack(struct stack_packer *packer, const struct sample *sample, struct buffer *columns);
/* Returns what stands for the sample's address in its two columns. */
u16 unwound_stack_pack(struct stack_packer *packer, const struct sample *sample,
		       struct buffer *columns);

/* Zero it to start. */
struct stack_unpacker {
	u64 frames_left; /* in this block */
	struct sample_stack stack;
	struct stack_model model;
	struct snapshot_unpacker snapshots;
};

void stack_unpacker_deinit(struct stack_unpacker *unpacker);
void stack_unpacker_restart(struct stack_unpacker *unpacker);

const struct stack_shape *any_shape_unpack(struct stack_shape *shape, struct cursor *columns);

/* Reads which parts a sample has, and its shape. NULL if they are malformed. */
static inline const struct stack_shape *shape_unpack(struct stack_unpacker *unpacker,
						     struct cursor *columns, bool mode_low)
{
	struct stack_shape *shape = &unpacker->model.shapes[mode_low];
	struct cursor *parts = &columns[COLUMN_PARTS];

	if (G_UNLIKELY(!cursor_left(parts) || *parts->at != PARTS_AS_BEFORE))
		return any_shape_unpack(shape, columns);
	parts->at++;
	return shape;
}

/*
 * Sets @sample->stack; false if it is past the limits. For an unwound stack, @sample->ip must be
 * what its two columns hold, and is replaced.
 */
bool stack_unpack(struct stack_unpacker *unpacker, struct cursor *columns,
		  const struct stack_shape *shape, struct sample *sample);
bool stack_unpack_format_1(struct stack_unpacker *unpacker, struct cursor *columns,
			   struct sample *sample);
