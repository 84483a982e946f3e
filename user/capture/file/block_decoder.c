// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>

#include "capture/codec/unpack.h"
#include "capture/file/block_decoder.h"

/* A batch is worth a wake-up, and all batches keep the reader busy while a block decompresses. */
#define BATCH_SIZE (256 * KIB)
#define BATCH_COUNT 16
/* After a larger entry, the thread waits for the reader before it fills another batch. */
#define HUGE_SIZE (4 * MIB)
/* A smaller sample takes less time to decode than to pass between CPUs. */
#define HEAVY_SAMPLE_SIZE 256

#define ALIGNED(size) (((size_t)(size) + 7) & ~(size_t)7)

struct stream_state {
	struct block_decompressor decompressor;
	struct unpacker unpacker;
	struct cursor records; /* the rest of the block */
	struct cursor details; /* in a block of intervals, the records not yet taken */
};

/* How far the decoding has got. Only the thread that decodes touches it. */
struct progress {
	struct container *container;
	const GArray *blocks;
	guint next_block;
	GHashTable *streams;	     /* of struct stream_state, by number */
	struct stream_state *stream; /* whose block is being read */
};

/* Copies of what @decoded points to follow the entry in the batch. */
struct batch_entry {
	struct decoded decoded;
	size_t size;
};

struct block_decoder {
	struct progress progress;
	GThread *thread; /* or NULL */
	GAsyncQueue *full;
	GAsyncQueue *empty; /* a pointer to this structure in here ends the thread */
	struct buffer batches[BATCH_COUNT];

	struct buffer *batch; /* being taken from */
	u8 *next;
	struct decoded decoded; /* without a thread */
};

static void stream_state_free(void *data)
{
	struct stream_state *stream = data;

	block_decompressor_deinit(&stream->decompressor);
	unpacker_deinit(&stream->unpacker);
	g_free(stream);
}

static bool block_load(struct progress *progress, const struct planned_block *planned)
{
	const struct block_header *header = &planned->block->header;
	void *key = GUINT_TO_POINTER(header->stream);
	struct stream_state *stream = g_hash_table_lookup(progress->streams, key);

	if (!stream) {
		stream = g_new0(struct stream_state, 1);
		unpacker_init(&stream->unpacker, progress->container->header.version);
		g_hash_table_insert(progress->streams, key, stream);
	}
	if (!planned_read(planned, progress->container, &stream->decompressor, &stream->records))
		return false;
	if (block_starts_chunk(header))
		unpacker_restart(&stream->unpacker);
	unpacker_limit(&stream->unpacker, (struct stack_load){ block_max_snapshot_size(header),
							       block_max_frame_count(header) });
	stream->details =
		header->kind == BLOCK_SCHED_INTERVALS ? stream->records : (struct cursor){};
	progress->stream = stream;
	return true;
}

static struct cursor details_take(struct stream_state *stream)
{
	while (cursor_left(&stream->details)) {
		u64 type;
		struct cursor fields = record_fields_take(&stream->details, &type);

		if (type == RECORD_SCHED_INTERVAL)
			return fields;
	}
	return (struct cursor){ .failed = true };
}

static enum decoded_kind sample_take(struct stream_state *stream, struct decoded *decoded)
{
	decoded->lost_samples = unpacker_left(&stream->unpacker);
	if (unpacker_next(&stream->unpacker, &decoded->sample)) {
		decoded->fields = details_take(stream);
		return DECODED_SAMPLE;
	}
	unpacker_restart(&stream->unpacker);
	stream->decompressor.in_chunk = false;
	return DECODED_DAMAGE;
}

static enum decoded_kind decoded_take(struct stream_state *stream, struct decoded *decoded)
{
	while (!unpacker_left(&stream->unpacker)) {
		struct cursor fields;

		if (!cursor_left(&stream->records))
			return DECODED_END;
		fields = record_fields_take(&stream->records, &decoded->type);
		if (decoded->type == RECORD_SAMPLE) {
			unpacker_load(&stream->unpacker, fields);
		} else if (decoded->type > RECORD_SAMPLE &&
			   decoded->type != RECORD_SCHED_INTERVAL) {
			decoded->fields = fields;
			return DECODED_RECORD;
		}
	}
	return sample_take(stream, decoded);
}

/* False after the end of the last block. */
static bool decode_next(struct progress *progress, struct decoded *decoded)
{
	decoded->fields = (struct cursor){};
	if (!progress->stream) {
		const struct planned_block *planned;

		if (progress->next_block == progress->blocks->len)
			return false;
		planned = planned_at(progress->blocks, progress->next_block++);
		if (!block_load(progress, planned)) {
			decoded->kind = DECODED_DAMAGE;
			decoded->lost_samples = planned->block->header.sample_count;
			return true;
		}
	}
	decoded->kind = decoded_take(progress->stream, decoded);
	if (decoded->kind >= DECODED_END)
		progress->stream = NULL;
	return true;
}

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

/* Fills @batch, starting with @decoded, which is left with the next item. False if none is left. */
static bool batch_fill(struct buffer *batch, struct progress *progress, struct decoded *decoded)
{
	size_t size = entry_size(decoded), room = MAX(size, BATCH_SIZE - 1);

	buffer_clear(batch);
	buffer_reserve(batch, room);
	do {
		entry_add(batch, decoded, size);
		if (!decode_next(progress, decoded))
			return false;
		size = entry_size(decoded);
	} while (buffer_size(batch) + size <= room);
	return true;
}

/* Waits until the reader has given @batch back, or the thread is to end. */
static void batch_await(struct block_decoder *decoder, const struct buffer *batch)
{
	void *taken[BATCH_COUNT + 1];
	size_t count = 0;

	do
		taken[count++] = g_async_queue_pop(decoder->empty);
	while (taken[count - 1] != batch && taken[count - 1] != decoder);
	for (size_t i = 0; i < count; i++)
		g_async_queue_push_front(decoder->empty, taken[i]);
}

static void *decode_thread_run(void *context)
{
	struct block_decoder *decoder = context;
	struct decoded decoded = {};
	bool has_more = decode_next(&decoder->progress, &decoded);
	void *batch;

	while (has_more && (batch = g_async_queue_pop(decoder->empty)) != decoder) {
		bool is_huge = entry_size(&decoded) > HUGE_SIZE;

		has_more = batch_fill(batch, &decoder->progress, &decoded);
		g_async_queue_push(decoder->full, batch);
		if (is_huge)
			batch_await(decoder, batch);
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

struct block_decoder *block_decoder_new(struct container *container, const GArray *blocks)
{
	struct block_decoder *decoder = g_new0(struct block_decoder, 1);

	decoder->progress = (struct progress){ container, blocks };
	decoder->progress.streams = g_hash_table_new_full(NULL, NULL, NULL, stream_state_free);
	decoder->full = g_async_queue_new();
	decoder->empty = g_async_queue_new();
	for (size_t i = 0; i < BATCH_COUNT; i++)
		g_async_queue_push(decoder->empty, &decoder->batches[i]);
	if (thread_pays(blocks))
		decoder->thread = g_thread_try_new("blip-decode", decode_thread_run, decoder, NULL);
	return decoder;
}

void block_decoder_free(struct block_decoder *decoder)
{
	g_async_queue_push_front(decoder->empty, decoder);
	if (decoder->thread)
		g_thread_join(decoder->thread);
	for (size_t i = 0; i < BATCH_COUNT; i++)
		buffer_deinit(&decoder->batches[i]);
	g_async_queue_unref(decoder->full);
	g_async_queue_unref(decoder->empty);
	g_hash_table_unref(decoder->progress.streams);
	g_free(decoder);
}

static void batch_exchange(struct block_decoder *decoder)
{
	if (decoder->batch) {
		/* Otherwise a few huge snapshots would hold their memory in every batch. */
		if (buffer_size(decoder->batch) > BATCH_SIZE)
			buffer_deinit(decoder->batch);
		/* In front, so that a small capture touches few batches. */
		g_async_queue_push_front(decoder->empty, decoder->batch);
	}
	decoder->batch = g_async_queue_pop(decoder->full);
	decoder->next = decoder->batch->bytes;
}

struct decoded *block_decoder_next(struct block_decoder *decoder)
{
	struct batch_entry *entry;

	if (!decoder->thread) {
		decode_next(&decoder->progress, &decoder->decoded);
		return &decoder->decoded;
	}
	if (!decoder->batch || decoder->next == decoder->batch->at)
		batch_exchange(decoder);
	entry = (struct batch_entry *)(void *)decoder->next;
	decoder->next += entry->size;
	return &entry->decoded;
}
