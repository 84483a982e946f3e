// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/unpack.h"
#include "capture/file/block_decoder.h"

struct stream_state {
	struct block_decompressor decompressor;
	struct unpacker unpacker;
	struct cursor records; /* the rest of the block */
	struct cursor details; /* in a block of intervals, from the next one's record on */
};

struct block_decoder {
	struct container *container;
	const GArray *blocks;
	guint next_block;
	GHashTable *streams;	     /* of struct stream_state, by number */
	struct stream_state *stream; /* whose block is being read */
};

static void stream_state_free(void *data)
{
	struct stream_state *stream = data;

	block_decompressor_deinit(&stream->decompressor);
	unpacker_deinit(&stream->unpacker);
	g_free(stream);
}

struct block_decoder *block_decoder_new(struct container *container, const GArray *blocks)
{
	struct block_decoder *decoder = g_new0(struct block_decoder, 1);

	decoder->container = container;
	decoder->blocks = blocks;
	decoder->streams = g_hash_table_new_full(NULL, NULL, NULL, stream_state_free);
	return decoder;
}

void block_decoder_free(struct block_decoder *decoder)
{
	g_hash_table_unref(decoder->streams);
	g_free(decoder);
}

static bool block_load(struct block_decoder *decoder, const struct planned_block *planned)
{
	const struct block_header *header = &planned->block->header;
	void *key = GUINT_TO_POINTER(header->stream);
	struct stream_state *stream = g_hash_table_lookup(decoder->streams, key);

	if (!stream) {
		stream = g_new0(struct stream_state, 1);
		unpacker_init(&stream->unpacker);
		g_hash_table_insert(decoder->streams, key, stream);
	}
	if (!planned_read(planned, decoder->container, &stream->decompressor, &stream->records))
		return false;
	if (block_starts_chunk(header))
		unpacker_restart(&stream->unpacker);
	stream->unpacker.stacks.max_snapshot_size = block_max_snapshot_size(header);
	stream->details =
		header->kind == BLOCK_SCHED_INTERVALS ? stream->records : (struct cursor){};
	decoder->stream = stream;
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

bool block_decoder_next(struct block_decoder *decoder, struct decoded *decoded)
{
	decoded->fields = (struct cursor){};
	if (!decoder->stream) {
		const struct planned_block *planned;

		if (decoder->next_block == decoder->blocks->len)
			return false;
		planned = planned_at(decoder->blocks, decoder->next_block++);
		if (!block_load(decoder, planned)) {
			decoded->kind = DECODED_DAMAGE;
			decoded->lost_samples = planned->block->header.sample_count;
			return true;
		}
	}
	decoded->kind = decoded_take(decoder->stream, decoded);
	if (decoded->kind >= DECODED_END)
		decoder->stream = NULL;
	return true;
}
