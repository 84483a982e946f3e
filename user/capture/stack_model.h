/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/cursor.h"
#include "capture/columns.h"

/*
 * What the packer and the unpacker both remember of earlier stacks: each thread's memory by page,
 * and recent words by their hash. Only words that differ from the remembered page are stored.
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

#define RECENT_BITS 15

/* The first byte of a changed word in COLUMN_WORDS. Below WORD_NEAR, it is the word itself. */
enum word_code {
	WORD_NEAR = 0x70, /* an address close to the word's own: two bytes of difference */
	WORD_STEP = 0x71, /* to 0x78: 1 to 8 bytes of difference from the old word, as literals */
	WORD_LITERAL = 0x79, /* to 0x7f: the word's low 2 to 8 bytes, as literals */
	WORD_RECENT = 0x80,  /* with the next byte, a slot of the recent words */
};

/* Zero it to start. */
struct stack_model {
	struct table page_places;
	u64 *pages;
	u64 *recent;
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

static inline size_t recent_slot(u64 word)
{
	return hash_u64(word) >> (64 - RECENT_BITS);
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

void stack_pack(struct stack_model *model, const struct sample *sample, struct buffer *columns);

/* Where the unpacked stack of a sample lives. Zero it to start. */
struct stack_storage {
	struct sample_stack stack;
	struct buffer extents;
	struct buffer bytes;
};

void stack_storage_deinit(struct stack_storage *storage);
/* Sets @sample->stack. False if its shape is past the limits. */
bool stack_unpack(struct stack_model *model, struct cursor *columns, struct stack_storage *storage,
		  struct sample *sample);
