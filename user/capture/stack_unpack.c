// SPDX-License-Identifier: GPL-2.0-only
#include "capture/stack_model.h"

struct job {
	struct stack_unpacker *unpacker;
	struct cursor *columns;
	u32 tid;
};

void stack_unpacker_deinit(struct stack_unpacker *unpacker)
{
	stack_model_deinit(&unpacker->model);
	word_history_deinit(&unpacker->words.history);
	buffer_deinit(&unpacker->extents);
	buffer_deinit(&unpacker->bytes);
}

static void bulk_unpack(struct cursor *columns, u64 *words, size_t length, size_t width)
{
	struct cursor *in = &columns[width > NARROW_MAX_WIDTH ? COLUMN_BULK : COLUMN_NARROW_BULK];
	const u8 *bytes = cursor_take(in, length * width);

	for (size_t i = 0; bytes && i < length; i++)
		memcpy(&words[i], bytes + i * width, width);
}

static void piece_unpack(const struct job *job, u64 *words, size_t count)
{
	struct cursor *runs = &job->columns[COLUMN_RUNS];
	size_t index = 0;
	u64 run;

	while ((run = cursor_varint(runs))) {
		u64 length = (run - 1) % RUN_MAX_WORDS + 1, width = (run - 1) / RUN_MAX_WORDS;
		u64 skip = cursor_varint(runs);

		if (skip > count - index || length > count - index - skip || width > sizeof(u64)) {
			cursor_fail(runs);
			return;
		}
		if (width)
			bulk_unpack(job->columns, words + index + skip, length, width);
		else
			words_unpack(&job->unpacker->words, job->columns, words + index + skip,
				     length);
		index += skip + length;
	}
}

/* Appends to the unpacker's bytes, which have the room, and returns where. */
static u8 *range_unpack(const struct job *job, u64 addr, size_t size)
{
	struct buffer *out = &job->unpacker->bytes;
	u8 *bytes = out->at;

	while (size && !job->columns[COLUMN_RUNS].failed) {
		struct piece piece = piece_first(addr, size);
		u64 *page = stack_model_page(&job->unpacker->model, job->tid, addr);

		piece_unpack(job, page + piece.first_word, piece.word_count);
		/* GCC knows a bound for the size, and would make memcpy() a slow "rep movsq". */
		memmove(out->at, (u8 *)page + piece.offset, piece.size);
		out->at += piece.size;
		addr += piece.size;
		size -= piece.size;
	}
	return bytes;
}

static u64 *state_unpack(const struct job *job, size_t state_word, u32 count)
{
	return (u64 *)range_unpack(job, STATE_ADDR + 8 * state_word, 8 * (size_t)count);
}

static const u64 *chain_unpack(const struct job *job, size_t state_word, u32 length)
{
	u64 *chain = state_unpack(job, state_word, length);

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
static size_t shape_unpack(struct stack_unpacker *unpacker, struct cursor *shape)
{
	struct stack_model *model = &unpacker->model;
	struct sample_stack *stack = &unpacker->stack;
	u32 size = 0;

	stack->register_set = (u8)count_unpack(shape, UINT8_MAX);
	stack->cut = (u8)count_unpack(shape, UINT8_MAX);
	stack->register_count = count_unpack(shape, SAMPLE_MAX_REGISTERS);
	stack->kernel_chain_length = count_unpack(shape, SAMPLE_MAX_KERNEL_CHAIN);
	stack->user_chain_length = count_unpack(shape, SAMPLE_MAX_USER_CHAIN);
	stack->extent_count = count_unpack(shape, SAMPLE_MAX_EXTENTS);

	buffer_clear(&unpacker->extents);
	for (u32 i = 0; i < stack->extent_count && !shape->failed; i++) {
		struct stack_extent extent = {};

		model->end_addr += unzigzag(cursor_varint(shape));
		extent.size = count_unpack(shape, SAMPLE_MAX_STACK_SIZE - size);
		extent.addr = model->end_addr - extent.size;
		buffer_append(&unpacker->extents, &extent, sizeof(extent));
		size += extent.size;
	}
	return size;
}

bool stack_unpack(struct stack_unpacker *unpacker, struct cursor *columns, struct sample *sample)
{
	const struct job job = { unpacker, columns, sample->tid };
	size_t size = shape_unpack(unpacker, &columns[COLUMN_SHAPE]);
	struct stack_extent *extents = (struct stack_extent *)unpacker->extents.bytes;
	struct sample_stack *stack = &unpacker->stack;
	struct buffer *out = &unpacker->bytes;

	/* Each page takes a byte of runs at least, which bounds what a forged size can claim. */
	if (columns[COLUMN_SHAPE].failed || size / PAGE_BYTES > cursor_left(&columns[COLUMN_RUNS]))
		return false;
	buffer_clear(out);
	buffer_reserve(out, size + 8 * (STATE_USER_CHAIN + (size_t)stack->user_chain_length + 1));
	for (u32 i = 0; i < stack->extent_count; i++)
		extents[i].bytes = range_unpack(&job, extents[i].addr, extents[i].size);
	out->at += -buffer_size(out) % sizeof(u64);
	stack->extents = extents;
	if (stack->register_count)
		registers_predict(stack_model_page(&unpacker->model, sample->tid, STATE_ADDR) +
					  STATE_REGISTERS,
				  sample, stack);
	stack->registers = state_unpack(&job, STATE_REGISTERS, stack->register_count);
	stack->kernel_chain = chain_unpack(&job, STATE_KERNEL_CHAIN, stack->kernel_chain_length);
	stack->user_chain = chain_unpack(&job, STATE_USER_CHAIN, stack->user_chain_length);
	sample->stack = stack;
	return true;
}
