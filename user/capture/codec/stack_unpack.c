// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/stack_model.h"

typedef u16 index_vector __attribute__((vector_size(16)));

#define VECTOR_INDEXES (sizeof(index_vector) / sizeof(u16))

G_STATIC_ASSERT(PAGE_WORDS <= UNPACK_MAX_WORDS);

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

/* May write past the last one, so that the lengths of most runs cause no branch. */
static void indexes_put(u16 *at, size_t first, size_t length)
{
	index_vector next = (index_vector){ 0, 1, 2, 3, 4, 5, 6, 7 } + (u16)first;

	for (size_t i = 0; i < length; i += VECTOR_INDEXES, next += VECTOR_INDEXES)
		memcpy(at + i, &next, sizeof(next));
}

/* Returns how many of @words lie up to the last that has changed. */
static size_t piece_unpack(const struct job *job, u64 *words, size_t count)
{
	struct cursor runs = job->columns[COLUMN_RUNS];
	u16 indexes[PAGE_WORDS + VECTOR_INDEXES];
	size_t index = 0, changes = 0;
	u64 run;

	while ((run = cursor_varint(&runs))) {
		u64 length = (run - 1) % RUN_MAX_WORDS + 1, width = (run - 1) / RUN_MAX_WORDS;
		u64 skip = cursor_varint(&runs);

		if (skip > count - index || length > count - index - skip || width > sizeof(u64)) {
			cursor_fail(&runs);
			break;
		}
		if (width) {
			bulk_unpack(job->columns, words + index + skip, length, width);
		} else {
			indexes_put(indexes + changes, index + skip, length);
			changes += length;
		}
		index += skip + length;
	}
	job->columns[COLUMN_RUNS] = runs;
	if (changes)
		words_unpack(&job->unpacker->words, job->columns, words, indexes, changes);
	return index;
}

/* From @kept_addr on, @out still has what the model had of these addresses before this sample. */
static void range_unpack(const struct job *job, u64 addr, size_t size, u64 kept_addr, u8 *out)
{
	struct stack_model *model = &job->unpacker->model;

	while (size && !job->columns[COLUMN_RUNS].failed) {
		struct piece piece = piece_first(addr, size);
		size_t page_count = model->page_places.count;
		u64 *page = stack_model_page(model, job->tid, addr);
		size_t stale = 8 * piece_unpack(job, page + piece.first_word, piece.word_count);

		if (model->page_places.count != page_count)
			stale = piece.size;
		if (addr < kept_addr)
			stale = MAX(stale, kept_addr - addr);
		/* GCC knows a bound for the size, and would make memcpy() a slow "rep movsq". */
		memmove(out, (u8 *)page + piece.offset, MIN(stale, piece.size));
		out += piece.size;
		addr += piece.size;
		size -= piece.size;
	}
}

/* The room is there. The top of a thread's stack stays in place from one sample to the next. */
static void extents_unpack(const struct job *job, struct stack_extent *extents, u32 count,
			   size_t size)
{
	struct stack_unpacker *unpacker = job->unpacker;
	const struct stack_extent old = unpacker->top;
	u8 *out = unpacker->bytes.end - size;

	unpacker->top = (struct stack_extent){};
	for (struct stack_extent *extent = extents; extent < extents + count; extent++) {
		u64 end_addr = extent->addr + extent->size;
		bool is_kept = count == 1 && old.size && unpacker->tid == job->tid &&
			       end_addr == old.addr + old.size && end_addr < STATE_ADDR;

		range_unpack(job, extent->addr, extent->size, is_kept ? old.addr : UINT64_MAX, out);
		extent->bytes = out;
		out += extent->size;
		unpacker->top = *extent;
	}
	unpacker->tid = job->tid;
}

static u64 *state_unpack(const struct job *job, size_t state_word, u32 count)
{
	struct buffer *out = &job->unpacker->bytes;
	u8 *bytes = out->at;

	range_unpack(job, STATE_ADDR + 8 * state_word, 8 * (size_t)count, UINT64_MAX, bytes);
	out->at += 8 * (size_t)count;
	return (u64 *)bytes;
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
	size_t room;

	/* Each page takes a byte of runs at least, which bounds what a forged size can claim. */
	if (columns[COLUMN_SHAPE].failed || size > unpacker->most_size ||
	    size / PAGE_BYTES > cursor_left(&columns[COLUMN_RUNS]))
		return false;
	buffer_clear(out);
	room = size + 8 * (STATE_USER_CHAIN + (size_t)stack->user_chain_length);
	if ((size_t)(out->end - out->bytes) <= room) {
		buffer_grow(out, room + MIN(room, MIB));
		unpacker->top.size = 0;
	}
	extents_unpack(&job, extents, stack->extent_count, size);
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
