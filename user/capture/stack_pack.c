// SPDX-License-Identifier: GPL-2.0-only
#include "capture/stack_model.h"

struct stack_packer {
	struct stack_model *model;
	struct buffer *columns;
	u32 tid;
};

static u64 word_at(const u8 *bytes, size_t index)
{
	u64 word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

static size_t bytes_needed(u64 value)
{
	return 8 - (size_t)__builtin_clzll(value | 1) / 8;
}

/* Stores @word, which replaces @old. Room for it is reserved. */
static inline void word_pack(u64 *recent, u8 **words, u8 **literals, u64 word, u64 old,
			     u64 near_addr)
{
	u64 near = zigzag(word - near_addr), step = zigzag(word - old);
	size_t slot = recent_slot(word);
	size_t size, step_size;

	if (word < WORD_NEAR) {
		*(*words)++ = (u8)word;
	} else if (near <= UINT16_MAX) {
		*(*words)++ = WORD_NEAR;
		*(*words)++ = (u8)near;
		*(*words)++ = (u8)(near >> 8);
	} else if (recent[slot] == word) {
		*(*words)++ = (u8)(WORD_RECENT | slot >> 8);
		*(*words)++ = (u8)slot;
	} else {
		recent[slot] = word;
		size = bytes_needed(word | 0x100);
		step_size = bytes_needed(step);
		*(*words)++ = (u8)(step_size < size ? WORD_STEP + step_size - 1 :
						      WORD_LITERAL + size - 2);
		memcpy(*literals, step_size < size ? &step : &word, sizeof(word));
		*literals += MIN(size, step_size);
	}
}

/* The first word from @index on that differs, or @count. Most of a stack does not. */
static size_t first_changed(const u64 *old, const u8 *bytes, size_t index, size_t count)
{
	typedef u64 pair __attribute__((vector_size(16), aligned(1), may_alias));

	for (; index + 16 <= count && old[index] == word_at(bytes, index); index += 16) {
		const pair *a = (const pair *)(old + index), *b = (const pair *)(bytes + 8 * index);
		pair difference = (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) |
				  (a[4] ^ b[4]) | (a[5] ^ b[5]) | (a[6] ^ b[6]) | (a[7] ^ b[7]);

		if (difference[0] | difference[1])
			break;
	}
	while (index < count && old[index] == word_at(bytes, index))
		index++;
	return index;
}

/* Stores the runs of @bytes that differ from @old, and brings @old up to date. */
static void words_pack(const struct stack_packer *packer, u64 *old, const u8 *bytes, size_t count,
		       u64 near_addr)
{
	struct buffer *runs = &packer->columns[COLUMN_RUNS];
	struct buffer *words = &packer->columns[COLUMN_WORDS];
	struct buffer *literals = &packer->columns[COLUMN_LITERALS];
	u64 *recent = packer->model->recent;
	u8 *runs_at, *words_at, *literals_at;
	size_t done = 0, index;

	buffer_reserve(runs, 2 * count + 8);
	buffer_reserve(words, 3 * count);
	buffer_reserve(literals, 8 * count);
	runs_at = runs->at;
	words_at = words->at;
	literals_at = literals->at;
	while ((index = first_changed(old, bytes, done, count)) < count) {
		size_t start = index;
		u64 word;

		for (; index < count && (word = word_at(bytes, index)) != old[index]; index++) {
			word_pack(recent, &words_at, &literals_at, word, old[index],
				  near_addr + 8 * index);
			old[index] = word;
		}
		runs_at = put_varint(put_varint(runs_at, index - start), start - done);
		done = index;
	}
	*runs_at = 0;
	runs->at = runs_at + 1;
	words->at = words_at;
	literals->at = literals_at;
}

/* Words near @near_addr, which moves along with @addr, count as stack addresses. */
static void range_pack(const struct stack_packer *packer, u64 addr, const u8 *bytes, size_t size,
		       u64 near_addr)
{
	while (size) {
		struct piece piece = piece_first(addr, size);
		u64 *old = stack_model_page(packer->model, packer->tid, addr) + piece.first_word;
		u64 whole[PAGE_WORDS];
		const u8 *words = bytes;

		if ((piece.offset | piece.size) % 8) {
			words = memcpy(whole, old, 8 * piece.word_count);
			memcpy((u8 *)whole + piece.offset % 8, bytes, piece.size);
		}
		words_pack(packer, old, words, piece.word_count, near_addr);
		addr += piece.size;
		near_addr += piece.size;
		bytes += piece.size;
		size -= piece.size;
	}
}

/* Root first, since that is the end that stays. */
static void chain_pack(const struct stack_packer *packer, size_t state_word, const u64 *chain,
		       u32 length)
{
	for (u64 done = 0; length;) {
		u64 addr = STATE_ADDR + 8 * state_word + done;
		struct piece piece = piece_first(addr, 8 * (size_t)length);
		u64 reversed[PAGE_WORDS];

		for (size_t i = 0; i < piece.word_count; i++)
			reversed[i] = chain[--length];
		range_pack(packer, addr, (const u8 *)reversed, piece.size, done);
		done += piece.size;
	}
}

void stack_pack(struct stack_model *model, const struct sample *sample, struct buffer *columns)
{
	const struct stack_packer packer = { model, columns, sample->tid };
	const struct sample_stack *stack = sample->stack;
	u32 register_count = MIN(stack->register_count, SAMPLE_MAX_REGISTERS);
	u32 kernel_length = MIN(stack->kernel_chain_length, SAMPLE_MAX_KERNEL_CHAIN);
	struct buffer *shape = &columns[COLUMN_SHAPE];

	buffer_reserve(shape, (6 + 2 * (size_t)stack->extent_count) * VARINT_MAX_SIZE);
	shape->at = put_varint(shape->at, stack->register_set);
	shape->at = put_varint(shape->at, stack->cut);
	shape->at = put_varint(shape->at, register_count);
	shape->at = put_varint(shape->at, kernel_length);
	shape->at = put_varint(shape->at, stack->user_chain_length);
	shape->at = put_varint(shape->at, stack->extent_count);
	for (u32 i = 0; i < stack->extent_count; i++) {
		const struct stack_extent *extent = &stack->extents[i];
		u64 end_addr = extent->addr + extent->size;

		shape->at = put_varint(shape->at, zigzag(end_addr - model->end_addr));
		shape->at = put_varint(shape->at, extent->size);
		model->end_addr = end_addr;
		range_pack(&packer, extent->addr, extent->bytes, extent->size, extent->addr);
	}
	range_pack(&packer, STATE_ADDR + 8 * STATE_REGISTERS, (const u8 *)stack->registers,
		   8 * (size_t)register_count, stack->extent_count ? stack->extents->addr : 0);
	chain_pack(&packer, STATE_KERNEL_CHAIN, stack->kernel_chain, kernel_length);
	chain_pack(&packer, STATE_USER_CHAIN, stack->user_chain, stack->user_chain_length);
}
