// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/unpack.h"
#include "capture/file/block_decoder.h"

struct stream_state {
	struct block_decompressor decompressor;
	struct unpacker unpacker;
	struct cursor records; /* the rest of the block */
	struct cursor details; /* in a block of intervals, the records not yet taken */
};

static void stream_state_free(void *data)
{
	struct stream_state *stream = data;

	block_decompressor_deinit(&stream->decompressor);
	unpacker_deinit(&stream->unpacker);
	g_free(stream);
}

void block_decoder_init(struct block_decoder *decoder, struct container *container)
{
	*decoder = (struct block_decoder){ container, g_hash_table_new_full(NULL, NULL, NULL,
									    stream_state_free) };
}

void block_decoder_deinit(struct block_decoder *decoder)
{
	g_hash_table_unref(decoder->streams);
}

void block_decoder_forget(struct block_decoder *decoder, const struct planned_block *planned)
{
	g_hash_table_remove(decoder->streams, GUINT_TO_POINTER(planned->block->header.stream));
}

void block_decoder_load(struct block_decoder *decoder, const struct planned_block *planned)
{
	const struct block_header *header = &planned->block->header;
	void *key = GUINT_TO_POINTER(header->stream);
	struct stream_state *stream = g_hash_table_lookup(decoder->streams, key);

	if (!stream) {
		stream = g_new0(struct stream_state, 1);
		unpacker_init(&stream->unpacker, decoder->container->header.version);
		g_hash_table_insert(decoder->streams, key, stream);
	}
	decoder->header = header;
	decoder->stream = NULL;
	if (!planned_read(planned, decoder->container, &stream->decompressor, &stream->records))
		return;
	if (block_starts_chunk(header))
		unpacker_restart(&stream->unpacker);
	unpacker_limit(&stream->unpacker, (struct stack_load){ block_max_snapshot_size(header),
							       block_max_frame_count(header) });
	stream->details =
		header->kind == BLOCK_SCHED_INTERVALS ? stream->records : (struct cursor){};
	decoder->stream = stream;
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

void block_decoder_next(struct block_decoder *decoder, struct decoded *decoded)
{
	decoded->fields = (struct cursor){};
	if (G_LIKELY(decoder->stream)) {
		decoded->kind = decoded_take(decoder->stream, decoded);
		return;
	}
	decoded->kind = DECODED_DAMAGE;
	decoded->lost_samples = decoder->header->sample_count;
}
