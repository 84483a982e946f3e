// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>

#include "capture/file/decode_thread.h"

/* Each batch is worth a wake-up, and all together last while the next block is decompressed. */
#define BATCH_SIZE (256 * KIB)
#define BATCH_COUNT 16
/* Nothing is decoded ahead of a larger snapshot. */
#define HUGE_SIZE (4 * MIB)
/* A sample that is stored in less is decoded sooner than it is passed between CPUs. */
#define HEAVY_SAMPLE_SIZE 256

#define ALIGNED(size) (((size_t)(size) + 7) & ~(size_t)7)

/* Copies of what it points to follow it in the batch. */
struct batch_entry {
	struct decoded decoded;
	size_t size;
};

struct decode_thread {
	struct block_decoder *decoder;
	GThread *thread; /* or NULL */
	GAsyncQueue *full;
	GAsyncQueue *empty; /* a pointer to this structure in here ends the thread */
	struct buffer batches[BATCH_COUNT];

	struct buffer *batch; /* being taken from */
	u8 *next;
	struct decoded decoded; /* without a thread */
};

static size_t entry_size(const struct decoded *decoded)
{
	const struct sample_stack *stack =
		decoded->kind == DECODED_SAMPLE ? decoded->sample.stack : NULL;
	size_t size = sizeof(struct batch_entry) + ALIGNED(cursor_left(&decoded->fields));

	if (!stack)
		return size;
	size += sizeof(*stack) +
		sizeof(u64) * ((size_t)stack->register_count + stack->kernel_chain_length +
			       stack->user_chain_length);
	for (u32 i = 0; i < stack->extent_count; i++)
		size += sizeof(struct stack_extent) + ALIGNED(stack->extents[i].size);
	return size;
}

static void *keep(struct buffer *batch, const void *bytes, size_t size)
{
	void *copy = batch->at;

	if (size)
		memcpy(copy, bytes, size);
	batch->at += ALIGNED(size);
	return copy;
}

static const struct sample_stack *stack_keep(struct buffer *batch, const struct sample_stack *from)
{
	struct sample_stack *stack = keep(batch, from, sizeof(*from));
	struct stack_extent *extents =
		keep(batch, from->extents, from->extent_count * sizeof(*extents));

	stack->extents = extents;
	stack->registers = keep(batch, from->registers, from->register_count * sizeof(u64));
	stack->kernel_chain =
		keep(batch, from->kernel_chain, from->kernel_chain_length * sizeof(u64));
	stack->user_chain = keep(batch, from->user_chain, from->user_chain_length * sizeof(u64));
	for (u32 i = 0; i < from->extent_count; i++)
		extents[i].bytes = keep(batch, extents[i].bytes, extents[i].size);
	return stack;
}

static void entry_add(struct buffer *batch, const struct decoded *decoded, size_t size)
{
	struct batch_entry *entry = (struct batch_entry *)(void *)batch->at;
	size_t fields_size = cursor_left(&decoded->fields);

	*entry = (struct batch_entry){ *decoded, size };
	batch->at += sizeof(*entry);
	entry->decoded.fields.at = keep(batch, decoded->fields.at, fields_size);
	entry->decoded.fields.end = entry->decoded.fields.at + fields_size;
	if (decoded->kind == DECODED_SAMPLE && decoded->sample.stack)
		entry->decoded.sample.stack = stack_keep(batch, decoded->sample.stack);
}

/* Fills @batch with @decoded and those after it. False if that leaves none in @decoded. */
static bool batch_fill(struct buffer *batch, struct block_decoder *decoder, struct decoded *decoded)
{
	size_t size = entry_size(decoded), room = MAX(size, BATCH_SIZE - 1);

	buffer_clear(batch);
	buffer_reserve(batch, room);
	do {
		entry_add(batch, decoded, size);
		if (!block_decoder_next(decoder, decoded))
			return false;
		size = entry_size(decoded);
	} while (buffer_size(batch) + size <= room);
	return true;
}

/* Waits until @batch is back, or the thread is to end. */
static void batch_await(struct decode_thread *ahead, const struct buffer *batch)
{
	void *taken[BATCH_COUNT + 1];
	size_t count = 0;

	do
		taken[count++] = g_async_queue_pop(ahead->empty);
	while (taken[count - 1] != batch && taken[count - 1] != ahead);
	for (size_t i = 0; i < count; i++)
		g_async_queue_push_front(ahead->empty, taken[i]);
}

static void *decode_thread_run(void *context)
{
	struct decode_thread *ahead = context;
	struct decoded decoded = {};
	bool has_more = block_decoder_next(ahead->decoder, &decoded);
	void *batch;

	while (has_more && (batch = g_async_queue_pop(ahead->empty)) != ahead) {
		bool is_huge = entry_size(&decoded) > HUGE_SIZE;

		has_more = batch_fill(batch, ahead->decoder, &decoded);
		g_async_queue_push(ahead->full, batch);
		if (is_huge)
			batch_await(ahead, batch);
	}
	return NULL;
}

static bool thread_pays(const GArray *blocks)
{
	u64 size = 0, count = 0;
	cpu_set_t cpus;

	array_for_each(const struct planned_block, planned, blocks) {
		size += planned->block->header.raw_size;
		count += planned->block->header.sample_count;
	}
	/* The call fails on a machine with more CPUs than the set holds. */
	return size / HEAVY_SAMPLE_SIZE > count &&
	       (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1);
}

struct decode_thread *decode_thread_new(struct container *container, const GArray *blocks)
{
	struct decode_thread *ahead = g_new0(struct decode_thread, 1);

	ahead->decoder = block_decoder_new(container, blocks);
	ahead->full = g_async_queue_new();
	ahead->empty = g_async_queue_new();
	for (size_t i = 0; i < BATCH_COUNT; i++)
		g_async_queue_push(ahead->empty, &ahead->batches[i]);
	if (thread_pays(blocks))
		ahead->thread = g_thread_try_new("blip-decode", decode_thread_run, ahead, NULL);
	return ahead;
}

void decode_thread_free(struct decode_thread *ahead)
{
	g_async_queue_push_front(ahead->empty, ahead);
	if (ahead->thread)
		g_thread_join(ahead->thread);
	for (size_t i = 0; i < BATCH_COUNT; i++)
		buffer_deinit(&ahead->batches[i]);
	g_async_queue_unref(ahead->full);
	g_async_queue_unref(ahead->empty);
	block_decoder_free(ahead->decoder);
	g_free(ahead);
}

static void batch_exchange(struct decode_thread *ahead)
{
	if (ahead->batch) {
		/* Otherwise a few huge snapshots would hold their memory in every batch. */
		if (buffer_size(ahead->batch) > BATCH_SIZE)
			buffer_deinit(ahead->batch);
		/* In front, so that a small capture touches few of them. */
		g_async_queue_push_front(ahead->empty, ahead->batch);
	}
	ahead->batch = g_async_queue_pop(ahead->full);
	ahead->next = ahead->batch->bytes;
}

struct decoded *decode_thread_next(struct decode_thread *ahead)
{
	struct batch_entry *entry;

	if (!ahead->thread) {
		block_decoder_next(ahead->decoder, &ahead->decoded);
		return &ahead->decoded;
	}
	if (!ahead->batch || ahead->next == ahead->batch->at)
		batch_exchange(ahead);
	entry = (struct batch_entry *)(void *)ahead->next;
	ahead->next += entry->size;
	return &entry->decoded;
}
