// SPDX-License-Identifier: GPL-2.0-only
#include "capture/stack_model.h"

struct stack_unpacker {
	struct stack_model *model;
	struct cursor *columns;
	u32 tid;
};

void stack_storage_deinit(struct stack_storage *storage)
{
	buffer_deinit(&storage->extents);
	buffer_deinit(&storage->bytes);
}

static u64 word_unpack(const struct stack_unpacker *unpacker, u64 old, u64 near_addr)
{
	struct cursor *words = &unpacker->columns[COLUMN_WORDS];
	struct cursor *literals = &unpacker->columns[COLUMN_LITERALS];
	u64 *recent = unpacker->model->recent;
	u8 code = cursor_u8(words);
	u64 word;

	if (code >= WORD_RECENT)
		return recent[(code - WORD_RECENT) << 8 | cursor_u8(words)];
	if (code < WORD_NEAR)
		return code;
	if (code == WORD_NEAR)
		return near_addr + unzigzag(cursor_u16(words));
	if (code < WORD_LITERAL)
		word = old + unzigzag(cursor_uint(literals, code - WORD_STEP + 1));
	else
		word = cursor_uint(literals, code - WORD_LITERAL + 2);
	recent[recent_slot(word)] = word;
	return word;
}

static void words_unpack(const struct stack_unpacker *unpacker, u64 *words, size_t count,
			 u64 near_addr)
{
	struct cursor *runs = &unpacker->columns[COLUMN_RUNS];
	size_t index = 0;
	u64 length;

	while ((length = cursor_varint(runs))) {
		u64 skip = cursor_varint(runs);

		if (skip > count - index || length > count - index - skip) {
			cursor_fail(runs);
			return;
		}
		for (index += skip; length; length--, index++)
			words[index] = word_unpack(unpacker, words[index], near_addr + 8 * index);
	}
}

/* Appends to @out, which has the room, and returns where. */
static u8 *range_unpack(const struct stack_unpacker *unpacker, u64 addr, size_t size, u64 near_addr,
			struct buffer *out)
{
	u8 *bytes = out->at;

	while (size && !unpacker->columns[COLUMN_RUNS].failed) {
		struct piece piece = piece_first(addr, size);
		u64 *page = stack_model_page(unpacker->model, unpacker->tid, addr);

		words_unpack(unpacker, page + piece.first_word, piece.word_count, near_addr);
		memcpy(out->at, (u8 *)page + piece.offset, piece.size);
		out->at += piece.size;
		addr += piece.size;
		near_addr += piece.size;
		size -= piece.size;
	}
	return bytes;
}

static u64 *state_unpack(const struct stack_unpacker *unpacker, size_t state_word, u32 count,
			 u64 near_addr, struct buffer *out)
{
	return (u64 *)range_unpack(unpacker, STATE_ADDR + 8 * state_word, 8 * (size_t)count,
				   near_addr, out);
}

static const u64 *chain_unpack(const struct stack_unpacker *unpacker, size_t state_word, u32 length,
			       struct buffer *out)
{
	u64 *chain = state_unpack(unpacker, state_word, length, 0, out);

	for (u32 i = 0; i < length / 2; i++) {
		u64 outer = chain[i];

		chain[i] = chain[length - 1 - i];
		chain[length - 1 - i] = outer;
	}
	return chain;
}

static u32 count_unpack(struct cursor *shape, u32 limit)
{
	u64 count = cursor_varint(shape);

	if (count <= limit)
		return (u32)count;
	cursor_fail(shape);
	return 0;
}

/* Fills in all but the contents, and returns the size of the snapshot. */
static size_t shape_unpack(struct stack_model *model, struct cursor *shape,
			   struct stack_storage *storage)
{
	struct sample_stack *stack = &storage->stack;
	u32 size = 0;

	stack->register_set = (u8)count_unpack(shape, UINT8_MAX);
	stack->cut = (u8)count_unpack(shape, UINT8_MAX);
	stack->register_count = count_unpack(shape, SAMPLE_MAX_REGISTERS);
	stack->kernel_chain_length = count_unpack(shape, SAMPLE_MAX_KERNEL_CHAIN);
	stack->user_chain_length = count_unpack(shape, SAMPLE_MAX_USER_CHAIN);
	stack->extent_count = count_unpack(shape, SAMPLE_MAX_EXTENTS);

	buffer_clear(&storage->extents);
	for (u32 i = 0; i < stack->extent_count && !shape->failed; i++) {
		struct stack_extent extent = {};

		model->end_addr += unzigzag(cursor_varint(shape));
		extent.size = count_unpack(shape, SAMPLE_MAX_STACK_SIZE - size);
		extent.addr = model->end_addr - extent.size;
		buffer_append(&storage->extents, &extent, sizeof(extent));
		size += extent.size;
	}
	return size;
}

bool stack_unpack(struct stack_model *model, struct cursor *columns, struct stack_storage *storage,
		  struct sample *sample)
{
	const struct stack_unpacker unpacker = { model, columns, sample->tid };
	size_t size = shape_unpack(model, &columns[COLUMN_SHAPE], storage);
	struct stack_extent *extents = (struct stack_extent *)storage->extents.bytes;
	struct sample_stack *stack = &storage->stack;
	struct buffer *out = &storage->bytes;

	/* Each page takes a byte of runs at least, which bounds what a forged size can claim. */
	if (columns[COLUMN_SHAPE].failed || size / PAGE_BYTES > cursor_left(&columns[COLUMN_RUNS]))
		return false;
	buffer_clear(out);
	buffer_reserve(out, size + 8 * (STATE_USER_CHAIN + (size_t)stack->user_chain_length + 1));
	for (u32 i = 0; i < stack->extent_count; i++)
		extents[i].bytes = range_unpack(&unpacker, extents[i].addr, extents[i].size,
						extents[i].addr, out);
	out->at += -buffer_size(out) % sizeof(u64);
	stack->extents = extents;
	stack->registers = state_unpack(&unpacker, STATE_REGISTERS, stack->register_count,
					stack->extent_count ? extents->addr : 0, out);
	stack->kernel_chain =
		chain_unpack(&unpacker, STATE_KERNEL_CHAIN, stack->kernel_chain_length, out);
	stack->user_chain =
		chain_unpack(&unpacker, STATE_USER_CHAIN, stack->user_chain_length, out);
	sample->stack = stack;
	return true;
}
