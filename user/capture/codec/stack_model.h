/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/codec/words.h"

/*
 * What the packer and the unpacker both remember of earlier stacks: each thread's memory by page.
 * Only words that differ from the remembered page are stored.
 */

#define PAGE_SHIFT 12
#define PAGE_BYTES ((size_t)1 << PAGE_SHIFT)
#define PAGE_WORDS (PAGE_BYTES / sizeof(u64))
#define MODEL_MAX_PAGES 6144

/* Registers and chains are remembered like memory, at word offsets from an address no task has. */
#define STATE_ADDR ((u64)1 << 53)
#define STATE_REGISTERS 0
#define STATE_KERNEL_CHAIN SAMPLE_MAX_REGISTERS
#define STATE_USER_CHAIN (STATE_KERNEL_CHAIN + SAMPLE_MAX_KERNEL_CHAIN)

/*
 * A run of changed words is stored as its length plus RUN_MAX_WORDS times its width. With a width,
 * it is bulk: that many low bytes of each word, whose others stay.
 */
#define RUN_MAX_WORDS 64
#define NARROW_MAX_WIDTH 4

/* Zero it to start. */
struct stack_model {
	struct table page_places;
	u64 *pages;
	u64 end_addr; /* of the last extent */
};

void stack_model_deinit(struct stack_model *model);
void stack_model_clear(struct stack_model *model);
u64 *stack_model_add_page(struct stack_model *model, u64 key);

/* The remembered page, of zeros at first. Valid until the next call. */
static inline u64 *stack_model_page(struct stack_model *model, u32 tid, u64 addr)
{
	/* Two pages with one key would only pack worse. */
	u64 key = addr >> PAGE_SHIFT ^ (u64)tid << 42;
	u64 place = table_get(&model->page_places, key);

	return place ? model->pages + (place - 1) * PAGE_WORDS : stack_model_add_page(model, key);
}

/* Sets the remembered registers that the rest of a sample tells: mostly they need no storing. */
static inline void registers_predict(u64 *registers, const struct sample *sample,
				     const struct sample_stack *stack)
{
	static const struct {
		u8 sp, pc;
	} numbers[] = {
		[REGISTERS_X86_64] = { 7, 16 },
		[REGISTERS_ARM64] = { 31, 32 },
		[REGISTERS_I386] = { 4, 8 },
		[REGISTERS_ARM] = { 13, 15 },
	};

	if (!stack->register_set || stack->register_set >= G_N_ELEMENTS(numbers))
		return;
	if (stack->extent_count)
		registers[numbers[stack->register_set].sp] = stack->extents->addr;
	if (sample->mode == MODE_USER)
		registers[numbers[stack->register_set].pc] = sample->ip;
}

/* The part of a range of bytes that lies in its first page, and the words that it touches. */
struct piece {
	size_t offset;
	size_t size;
	size_t first_word;
	size_t word_count;
};

static inline struct piece piece_first(u64 addr, size_t size)
{
	size_t offset = addr % PAGE_BYTES;

	size = MIN(size, PAGE_BYTES - offset);
	return (struct piece){ offset, size, offset / 8, (offset % 8 + size + 7) / 8 };
}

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
	u64 most_size; /* of a snapshot in this block; for the user to set */
	/* The last sample's. */
	struct sample_stack stack;
	struct buffer extents;
	struct buffer bytes; /* registers and chains from its start on, extents up to its end */
	u32 tid;
	struct stack_extent top; /* the last extent, or an empty one */
};

void stack_unpacker_deinit(struct stack_unpacker *unpacker);
/* Sets @sample->stack. False if its shape is past the limits. */
bool stack_unpack(struct stack_unpacker *unpacker, struct cursor *columns, struct sample *sample);
