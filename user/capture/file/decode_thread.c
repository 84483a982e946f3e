// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>

#include "capture/file/decode_thread.h"

/* Each is worth a wake-up, and all together last while the next block is decompressed. */
#define BATCH_SIZE (256 * KIB)
#define BATCH_COUNT 16
/* Nothing is decoded ahead of a larger snapshot. */
#define HUGE_SIZE (4 * MIB)
/* A sample that is stored in less is decoded sooner than its snapshot is passed between CPUs. */
#define HEAVY_SAMPLE_SIZE 256

#define ALIGNED(size) (((size_t)(size) + 7) & ~(size_t)7)

/* An item in a batch. What it points to follows it. */
struct parcel {
	struct item item;
	size_t size;
};

struct decode_thread {
	struct block_decoder *decoder;
	GThread *thread; /* or NULL */
	GAsyncQueue *full;
	GAsyncQueue *empty; /* the relay itself in here ends the thread */
	struct buffer batches[BATCH_COUNT];

	struct buffer *batch; /* being taken from */
	u8 *next;
	struct item item; /* without a thread */
};

static size_t parcel_size(const struct item *item)
{
	const struct sample_stack *stack = item->kind == ITEM_SAMPLE ? item->sample.stack : NULL;
	size_t size = sizeof(struct parcel) + ALIGNED(cursor_left(&item->fields));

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

static void parcel_add(struct buffer *batch, const struct item *item, size_t size)
{
	struct parcel *parcel = (struct parcel *)(void *)batch->at;
	size_t fields_size = cursor_left(&item->fields);

	*parcel = (struct parcel){ *item, size };
	batch->at += sizeof(*parcel);
	parcel->item.fields.at = keep(batch, item->fields.at, fields_size);
	parcel->item.fields.end = parcel->item.fields.at + fields_size;
	if (item->kind == ITEM_SAMPLE && item->sample.stack)
		parcel->item.sample.stack = stack_keep(batch, item->sample.stack);
}

/* Fills @batch with @item and those after it. False if that leaves none in @item. */
static bool batch_fill(struct buffer *batch, struct block_decoder *decoder, struct item *item)
{
	size_t size = parcel_size(item), room = MAX(size, BATCH_SIZE - 1);

	buffer_clear(batch);
	buffer_reserve(batch, room);
	do {
		parcel_add(batch, item, size);
		if (!block_decoder_next(decoder, item))
			return false;
		size = parcel_size(item);
	} while (buffer_size(batch) + size <= room);
	return true;
}

/* Waits until @batch is back, or the thread is to end. */
static void batch_await(struct decode_thread *decode_thread, const struct buffer *batch)
{
	void *taken[BATCH_COUNT + 1];
	size_t count = 0;

	do
		taken[count++] = g_async_queue_pop(decode_thread->empty);
	while (taken[count - 1] != batch && taken[count - 1] != decode_thread);
	for (size_t i = 0; i < count; i++)
		g_async_queue_push_front(decode_thread->empty, taken[i]);
}

static void *decode_thread_run(void *context)
{
	struct decode_thread *decode_thread = context;
	struct item item = {};
	bool has_item = block_decoder_next(decode_thread->decoder, &item);
	void *batch;

	while (has_item && (batch = g_async_queue_pop(decode_thread->empty)) != decode_thread) {
		bool is_huge = parcel_size(&item) > HUGE_SIZE;

		has_item = batch_fill(batch, decode_thread->decoder, &item);
		g_async_queue_push(decode_thread->full, batch);
		if (is_huge)
			batch_await(decode_thread, batch);
	}
	return NULL;
}

static bool thread_pays(const GArray *steps)
{
	u64 size = 0, count = 0;
	cpu_set_t cpus;

	array_for_each(const struct step, step, steps) {
		size += step->block->header.raw_size;
		count += step->block->header.sample_count;
	}
	/* The call fails on a machine with more CPUs than the set holds. */
	return size / HEAVY_SAMPLE_SIZE > count &&
	       (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1);
}

struct decode_thread *decode_thread_new(struct container *container, const GArray *steps)
{
	struct decode_thread *decode_thread = g_new0(struct decode_thread, 1);

	decode_thread->decoder = block_decoder_new(container, steps);
	decode_thread->full = g_async_queue_new();
	decode_thread->empty = g_async_queue_new();
	for (size_t i = 0; i < BATCH_COUNT; i++)
		g_async_queue_push(decode_thread->empty, &decode_thread->batches[i]);
	if (thread_pays(steps))
		decode_thread->thread =
			g_thread_try_new("blip-decode", decode_thread_run, decode_thread, NULL);
	return decode_thread;
}

void decode_thread_free(struct decode_thread *decode_thread)
{
	g_async_queue_push_front(decode_thread->empty, decode_thread);
	if (decode_thread->thread)
		g_thread_join(decode_thread->thread);
	for (size_t i = 0; i < BATCH_COUNT; i++)
		buffer_deinit(&decode_thread->batches[i]);
	g_async_queue_unref(decode_thread->full);
	g_async_queue_unref(decode_thread->empty);
	block_decoder_free(decode_thread->decoder);
	g_free(decode_thread);
}

static void batch_exchange(struct decode_thread *decode_thread)
{
	if (decode_thread->batch) {
		/* Or a few huge snapshots would hold their memory in every batch. */
		if (buffer_size(decode_thread->batch) > BATCH_SIZE)
			buffer_deinit(decode_thread->batch);
		/* In front, so that a small capture touches few of them. */
		g_async_queue_push_front(decode_thread->empty, decode_thread->batch);
	}
	decode_thread->batch = g_async_queue_pop(decode_thread->full);
	decode_thread->next = decode_thread->batch->bytes;
}

struct item *decode_thread_next(struct decode_thread *decode_thread)
{
	struct parcel *parcel;

	if (!decode_thread->thread) {
		block_decoder_next(decode_thread->decoder, &decode_thread->item);
		return &decode_thread->item;
	}
	if (!decode_thread->batch || decode_thread->next == decode_thread->batch->at)
		batch_exchange(decode_thread);
	parcel = (struct parcel *)(void *)decode_thread->next;
	decode_thread->next += parcel->size;
	return &parcel->item;
}
