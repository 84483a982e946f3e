// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/pack.h"
#include "capture/file/block_allocator.h"
#include "capture/file/stream.h"

#define SAMPLES_LEVEL 1
/* Packed columns repeat at length or not at all, so a closer search would gain about 1%. */
#define SAMPLES_SEARCH_STRIDE 16
/* Stacks have many short repeats, which cost more instructions than the 3% that they save. */
#define STACKS_SEARCH_STRIDE 48
#define SAMPLES_WINDOW_LOG 18
/* Damage loses a chunk, and a time range is read from a chunk's start; longer ones pack better. */
#define CHUNK_RAW_SIZE (16 * MIB)
#define CHUNK_NS (10 * NS_PER_S)
/* A shorter column would not pay for entropy tables of its own. */
#define COLUMN_DIVIDE_SIZE 256
/*
 * Wide values and new addresses hardly compress, and their tables take long to make. They are
 * stored as they are unless they have more than a byte for every few samples. Contexts compress
 * well.
 */
#define SAMPLES_PER_PLAIN_BYTE 4
#define SAMPLES_PER_PLAIN_CONTEXT_BYTE 64
/* The most that a sample adds to a block, without its stack. */
#define SAMPLE_MAX_SIZE 48

struct capture_stream {
	struct packer packer;
	s64 safe_room; /* the least room that the block has left; at 0, its real size is checked */
	u64 first_ns;  /* of the block */
	u64 last_ns;
	struct buffer records; /* of the block, other than samples */
	size_t block_size;     /* 0 until the block has something */

	struct block_compressor compressor;
	struct block_allocator *allocator;
	struct capture_sink sink;
	u64 chunk_ns;
	u64 chunk_raw_size;
	u64 chunk_epoch;
	bool chunk_is_broken;
	u32 not_sampled; /* MODE_NOT_SAMPLED entries in this block */
	u64 dropped;
};

struct capture_stream *stream_new(struct block_allocator *allocator, struct capture_sink sink,
				  bool is_for_intervals)
{
	struct capture_stream *stream = g_new0(struct capture_stream, 1);

	stream->allocator = allocator;
	stream->sink = sink;
	stream->chunk_is_broken = true;
	packer_init(&stream->packer);
	block_compressor_init(&stream->compressor,
			      is_for_intervals ? BLOCK_SCHED_INTERVALS : BLOCK_SAMPLES,
			      (u16)allocator->stream_count++, SAMPLES_LEVEL, SAMPLES_WINDOW_LOG);
	return stream;
}

void capture_stream_free(struct capture_stream *stream)
{
	packer_deinit(&stream->packer);
	buffer_deinit(&stream->records);
	block_compressor_deinit(&stream->compressor);
	g_free(stream);
}

static bool chunk_is_over(const struct capture_stream *stream, u64 time_ns)
{
	return stream->chunk_is_broken || stream->chunk_raw_size >= CHUNK_RAW_SIZE ||
	       time_ns >= stream->chunk_ns + CHUNK_NS ||
	       stream->packer.ip_numbers->count == IP_MAX_NUMBER ||
	       stream->chunk_epoch != block_allocator_epoch(stream->allocator);
}

static void block_begin(struct capture_stream *stream, u64 time_ns)
{
	stream->block_size = block_allocator_block_size(stream->allocator);
	stream->first_ns = stream->last_ns = time_ns;
	if (!chunk_is_over(stream, time_ns))
		return;
	packer_restart(&stream->packer);
	block_compressor_restart(&stream->compressor);
	stream->chunk_ns = time_ns;
	stream->chunk_raw_size = 0;
	stream->chunk_epoch = block_allocator_epoch(stream->allocator);
	stream->chunk_is_broken = false;
}

static bool has_stacks(const struct packer *packer)
{
	return packer_column(packer, COLUMN_PARTS).size;
}

/* Whether a column is left uncompressed. */
static bool column_is_plain(const struct packer *packer, enum block_kind kind, enum column column)
{
	size_t size = 0;

	switch (column) {
	case COLUMN_TIME_LOW:
	case COLUMN_IP_LOW:
	case COLUMN_NEW_FRAMES:
		/* These shrink by about a tenth, which beside stacks is not worth the time. */
		return kind == BLOCK_SAMPLES && has_stacks(packer);
	case COLUMN_DISTANCE_BITS:
	case COLUMN_LITERAL_BITS:
	case COLUMN_NARROW_BULK:
		return true;
	case COLUMN_CONTEXT:
		if (packer_column(packer, column).size >
		    packer->count / SAMPLES_PER_PLAIN_CONTEXT_BYTE)
			return false;
		G_GNUC_FALLTHROUGH;
	case COLUMN_WIDE:
	case COLUMN_NEW_IP:
		size = packer_column(packer, COLUMN_WIDE).size +
		       packer_column(packer, COLUMN_NEW_IP).size;
		return size <= packer->count / SAMPLES_PER_PLAIN_BYTE;
	default:
		return false;
	}
}

/* Two varints: the type and size of a record, or the number and size of a column. */
struct prefix {
	u8 bytes[2 * VARINT_MAX_SIZE];
	size_t size;
};

static struct prefix prefix_make(u64 number, u64 size)
{
	struct prefix prefix;

	prefix.size = (size_t)(put_varint(put_varint(prefix.bytes, number), size) - prefix.bytes);
	return prefix;
}

static void columns_add(struct block_compressor *compressor, const struct packer *packer,
			bool plain)
{
	for (enum column i = 0; i < COLUMN_COUNT; i++) {
		struct blob column = packer_column(packer, i);
		struct prefix prefix = prefix_make(i, column.size);

		if (!column.size || column_is_plain(packer, compressor->header.kind, i) != plain)
			continue;
		block_compressor_add(compressor, prefix.bytes, prefix.size);
		block_compressor_add(compressor, column.bytes, column.size);
		if (!plain && column.size >= COLUMN_DIVIDE_SIZE)
			block_compressor_divide(compressor);
	}
}

static void samples_add(struct block_compressor *compressor, const struct packer *packer)
{
	struct prefix prefix;
	size_t size = 0;

	for (enum column i = 0; i < COLUMN_COUNT; i++) {
		size_t column_size = packer_column(packer, i).size;

		size += column_size ? prefix_make(i, column_size).size + column_size : 0;
	}
	prefix = prefix_make(RECORD_SAMPLE, size);
	block_compressor_add(compressor, prefix.bytes, prefix.size);
	columns_add(compressor, packer, false);
	block_compressor_bypass(compressor);
	columns_add(compressor, packer, true);
}

void capture_stream_flush(struct capture_stream *stream)
{
	struct block_compressor *compressor = &stream->compressor;
	u32 count = stream->packer.count;
	GBytes *block;

	if (!stream->block_size)
		return;
	if (compressor->header.kind == BLOCK_SAMPLES && block_starts_chunk(&compressor->header))
		block_compressor_set_stride(compressor, has_stacks(&stream->packer) ?
								STACKS_SEARCH_STRIDE :
								SAMPLES_SEARCH_STRIDE);
	block_compressor_add(compressor, stream->records.bytes, buffer_size(&stream->records));
	packer_finish(&stream->packer);
	if (count)
		samples_add(compressor, &stream->packer);
	compressor->snapshot_size = stream->packer.stacks.load.snapshot_size;
	compressor->frame_count = stream->packer.stacks.load.frame_count;
	stream->chunk_raw_size += compressor->header.raw_size;
	block = block_compressor_finish(compressor, stream->first_ns, stream->last_ns, count);
	if (stream->allocator->full)
		g_clear_pointer(&block, g_bytes_unref);
	count = compressor->header.kind == BLOCK_SAMPLES ? count - stream->not_sampled : 0;
	if (!block || !block_allocator_put_samples(stream->allocator, stream->sink, block, count)) {
		/* Reuse the block's number, since readers take a missing one for damage. */
		compressor->header.number--;
		stream->chunk_is_broken = true;
		stream->dropped += count;
	}
	stream->not_sampled = 0;
	packer_clear(&stream->packer);
	buffer_clear(&stream->records);
	stream->block_size = 0;
	stream->safe_room = 0;
}

/* Ends the block if it is large enough, and sees that one is begun. Returns its room. */
static size_t block_prepare(struct capture_stream *stream, u64 time_ns)
{
	/* Deep chains that repeat take hardly any room, until their block is padded. */
	size_t size = MAX(packer_size(&stream->packer) + buffer_size(&stream->records),
			  stream->packer.stacks.load.frame_count / BLOCK_FRAMES_RATIO);

	if (size < stream->block_size && stream->packer.count < PACKER_MAX_SAMPLES)
		return stream->block_size - size;
	capture_stream_flush(stream);
	block_begin(stream, time_ns);
	return stream->block_size;
}

static void time_cover(struct capture_stream *stream, u64 time_ns)
{
	stream->first_ns = MIN(stream->first_ns, time_ns);
	stream->last_ns = MAX(stream->last_ns, time_ns);
}

/* An upper bound: besides its 8 bytes, a word may need a code, a base and a run. */
static size_t stack_max_size(const struct sample_stack *stack)
{
	size_t words =
		stack->register_count + stack->kernel_chain_length + stack->user_chain_length;

	for (u32 i = 0; i < stack->extent_count; i++)
		words += stack->extents[i].size / 8 + 4;
	return 12 * words;
}

/* Sees that the block has room for one more sample. */
static void room_make(struct capture_stream *stream, u64 time_ns)
{
	if (G_UNLIKELY(stream->safe_room <= 0)) {
		size_t room = block_prepare(stream, time_ns);

		stream->safe_room = (s64)MIN(room, (PACKER_MAX_SAMPLES - stream->packer.count) *
							   SAMPLE_MAX_SIZE);
	}
	time_cover(stream, time_ns);
}

void capture_stream_sample(struct capture_stream *stream, const struct sample *sample)
{
	room_make(stream, sample->time_ns);
	stream->safe_room -=
		SAMPLE_MAX_SIZE + (sample->stack ? (s64)stack_max_size(sample->stack) : 0);
	stream->not_sampled += sample->mode == MODE_NOT_SAMPLED;
	packer_add(&stream->packer, sample);
}

struct packer *capture_stream_begin_run(struct capture_stream *stream, u64 time_ns, size_t *room)
{
	room_make(stream, time_ns);
	*room = ((size_t)stream->safe_room + SAMPLE_MAX_SIZE - 1) / SAMPLE_MAX_SIZE;
	return &stream->packer;
}

void capture_stream_end_run(struct capture_stream *stream, u32 count, u64 last_ns)
{
	stream->safe_room -= (s64)count * SAMPLE_MAX_SIZE;
	stream->last_ns = MAX(stream->last_ns, last_ns);
}

void capture_stream_write(struct capture_stream *stream, const struct record *record)
{
	block_prepare(stream, record->time_ns);
	time_cover(stream, record->time_ns);
	record_encode(record, &stream->records);
	stream->safe_room = 0;
	if (record->type == RECORD_SCHED_INTERVAL) {
		time_cover(stream, sched_interval_end_ns(&record->interval));
		packer_add(&stream->packer, &record->interval.sample);
	}
}

u64 capture_stream_dropped(const struct capture_stream *stream)
{
	return stream->dropped;
}
