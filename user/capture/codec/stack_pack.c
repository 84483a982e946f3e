// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/difference.h"
#include "capture/codec/stack_model.h"

/* A run of unknown words is an array or a buffer. Searching for each would not pay. */
#define BULK_MIN_WORDS 4
/* One in so many is searched all the same, so that contents that come back get known. */
#define BULK_TRIAL_RUNS 64

G_STATIC_ASSERT(GROUP_WORDS <= RUN_MAX_WORDS);

struct job {
	struct stack_packer *packer;
	struct buffer *columns;
	u32 tid;
};

static bool run_is_bulk(struct stack_packer *packer, const u64 *old, const u8 *bytes, size_t length)
{
	const struct word_packer *words = &packer->words;
	u64 differences = 0;

	for (size_t i = 0; i < BULK_MIN_WORDS; i++)
		differences |= old[i] ^ word_at(bytes, i);
	if (differences >> 8 * NARROW_MAX_WIDTH && length < GROUP_WORDS)
		return false;
	return !word_is_known(words, word_at(bytes, 0)) &&
	       !word_is_known(words, word_at(bytes, length / 2)) &&
	       !word_is_known(words, word_at(bytes, length - 1)) &&
	       packer->bulk_runs++ % BULK_TRIAL_RUNS;
}

/* Returns the width, or 0 if the run may well be new frames. */
static __attribute__((noinline)) size_t bulk_pack(struct buffer *columns, u64 *old, const u8 *bytes,
						  size_t length)
{
	typedef u64 pair __attribute__((vector_size(16), aligned(1), may_alias));
	pair differences = *(pair *)(old + length - 2) ^ *(const pair *)(bytes + 8 * (length - 2));
	struct buffer *out = &columns[COLUMN_NARROW_BULK];
	size_t width;
	u8 *at;

#pragma GCC unroll 4
	for (size_t i = 0; i < length / 2; i++)
		differences |= ((pair *)old)[i] ^ ((const pair *)bytes)[i];
	width = 8 - (size_t)__builtin_clzll(differences[0] | differences[1]) / 8;
	if (width > NARROW_MAX_WIDTH && length < GROUP_WORDS)
		return 0;
	memcpy(old, bytes, 8 * length);
	if (width > NARROW_MAX_WIDTH) {
		buffer_append(&columns[COLUMN_BULK], old, 8 * length);
		return 8;
	}
	buffer_reserve(out, 8 * length);
	at = out->at;
#pragma GCC unroll 8
	for (size_t i = 0; i < length; i++)
		memcpy(at + i * width, &old[i], sizeof(u64));
	out->at = at + length * width;
	return width;
}

/* Brings @old up to date. Returns the run's width. */
static inline size_t run_pack(const struct job *job, u64 *old, const u8 *bytes, size_t length)
{
	struct word_packer *words = &job->packer->words;
	struct word_change *changes = words->pending + words->pending_count;
	size_t width;

	if (length >= BULK_MIN_WORDS && run_is_bulk(job->packer, old, bytes, length) &&
	    (width = bulk_pack(job->columns, old, bytes, length)))
		return width;
	words->pending_count += length;
	for (size_t i = 0; i < length; i++) {
		changes[i].old = old[i];
		changes[i].word = old[i] = word_at(bytes, i);
	}
	return 0;
}

/* A piece of a page, whose runs of changed words are stored up to @done. */
struct comparison {
	u64 *old;
	const u8 *bytes;
	size_t done;
};

static __attribute__((noinline)) void runs_pack(const struct job *job, struct comparison *piece,
						size_t group, u64 changed)
{
	struct buffer *runs = &job->columns[COLUMN_RUNS];
	size_t done = piece->done;
	u8 *at;

	if (job->packer->words.pending_count > PENDING_WORDS - GROUP_WORDS)
		word_packer_drain(&job->packer->words, job->columns);
	at = runs->at;
	do {
		/* The carry goes through the lowest run, and sets the bit after it. */
		u64 carried = changed + (changed & -changed);
		size_t start = group + (size_t)__builtin_ctzll(changed);
		size_t end = group + (carried ? (size_t)__builtin_ctzll(carried) : GROUP_WORDS);
		size_t width =
			run_pack(job, piece->old + start, piece->bytes + 8 * start, end - start);

		at = put_varint(at, end - start + RUN_MAX_WORDS * width);
		at = put_varint(at, start - done);
		done = end;
		changed &= carried;
	} while (changed);
	runs->at = at;
	piece->done = done;
}

/* Stores the runs of @bytes that differ from @old, within one page. */
static void piece_pack(const struct job *job, u64 *old, const u8 *bytes, size_t count)
{
	struct buffer *runs = &job->columns[COLUMN_RUNS];
	struct comparison piece = { old, bytes };
	const u64 *rest = old + count - count % GROUP_WORDS;
	u64 changed;

	buffer_reserve(runs, 2 * PAGE_WORDS);
	for (; old != rest; old += GROUP_WORDS, bytes += 8 * GROUP_WORDS) {
		changed = group_difference(old, bytes);
		if (changed)
			runs_pack(job, &piece, (size_t)(old - piece.old), changed);
	}
	changed = rest_difference(old, bytes, count % GROUP_WORDS);
	if (changed)
		runs_pack(job, &piece, (size_t)(old - piece.old), changed);
	*runs->at++ = 0;
}

static u64 *piece_old(const struct job *job, u64 addr)
{
	return stack_model_page(&job->packer->model, job->tid, addr) + addr % PAGE_BYTES / 8;
}

static __attribute__((noinline)) void ragged_pack(const struct job *job, u64 *old, const u8 *bytes,
						  struct piece piece)
{
	u64 whole[PAGE_WORDS];

	memcpy(whole, old, 8 * piece.word_count);
	memcpy((u8 *)whole + piece.offset % 8, bytes, piece.size);
	piece_pack(job, old, (const u8 *)whole, piece.word_count);
}

static void extent_pack(const struct job *job, u64 addr, const u8 *bytes, size_t size)
{
	while (size) {
		struct piece piece = piece_first(addr, size);
		u64 *old = piece_old(job, addr);

		if (G_UNLIKELY((piece.offset | piece.size) % 8))
			ragged_pack(job, old, bytes, piece);
		else
			piece_pack(job, old, bytes, piece.size / 8);
		addr += piece.size;
		bytes += piece.size;
		size -= piece.size;
	}
}

/* Root first, since that is the end that stays. */
static void chain_pack(const struct job *job, size_t state_word, const u64 *chain, u32 length)
{
	for (u64 addr = STATE_ADDR + 8 * state_word; length;) {
		struct piece piece = piece_first(addr, 8 * (size_t)length);
		u64 reversed[PAGE_WORDS];

		for (size_t i = 0; i < piece.word_count; i++)
			reversed[i] = chain[--length];
		piece_pack(job, piece_old(job, addr), (const u8 *)reversed, piece.word_count);
		addr += piece.size;
	}
}

void stack_pack(struct stack_packer *packer, const struct sample *sample, struct buffer *columns)
{
	const struct job job = { packer, columns, sample->tid };
	const struct sample_stack *stack = sample->stack;
	u32 register_count = MIN(stack->register_count, SAMPLE_MAX_REGISTERS);
	u32 kernel_length = MIN(stack->kernel_chain_length, SAMPLE_MAX_KERNEL_CHAIN);
	struct buffer *shape = &columns[COLUMN_SHAPE];
	u8 *at;

	buffer_reserve(shape, (6 + 2 * (size_t)stack->extent_count) * VARINT_MAX_SIZE);
	at = put_varint(shape->at, stack->register_set);
	at = put_varint(at, stack->cut);
	at = put_varint(at, register_count);
	at = put_varint(at, kernel_length);
	at = put_varint(at, stack->user_chain_length);
	at = put_varint(at, stack->extent_count);
	for (u32 i = 0; i < stack->extent_count; i++) {
		struct stack_extent extent = stack->extents[i];

		at = put_varint(at, zigzag(extent.addr + extent.size - packer->model.end_addr));
		at = put_varint(at, extent.size);
		packer->model.end_addr = extent.addr + extent.size;
		extent_pack(&job, extent.addr, extent.bytes, extent.size);
	}
	shape->at = at;
	if (register_count) {
		u64 *old = piece_old(&job, STATE_ADDR + 8 * STATE_REGISTERS);

		registers_predict(old, sample, stack);
		piece_pack(&job, old, (const u8 *)stack->registers, register_count);
	}
	if (kernel_length)
		chain_pack(&job, STATE_KERNEL_CHAIN, stack->kernel_chain, kernel_length);
	if (stack->user_chain_length)
		chain_pack(&job, STATE_USER_CHAIN, stack->user_chain, stack->user_chain_length);
}
