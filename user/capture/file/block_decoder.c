// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/unpack.h"
#include "capture/file/block_decoder.h"
#include "capture/record_layout.h"

struct sample_stream {
	struct block_decompressor decompressor;
	struct unpacker unpacker;
	struct cursor records; /* the rest of the block */
	struct cursor details; /* in one of stints the same, from the next stint's record on */
};

struct block_decoder {
	struct container *container;
	const GArray *steps;
	guint next_step;
	GHashTable *streams;	      /* of struct sample_stream, by number */
	struct sample_stream *stream; /* whose block is being read */
};

static void sample_stream_free(void *data)
{
	struct sample_stream *stream = data;

	block_decompressor_deinit(&stream->decompressor);
	unpacker_deinit(&stream->unpacker);
	g_free(stream);
}

struct block_decoder *block_decoder_new(struct container *container, const GArray *steps)
{
	struct block_decoder *decoder = g_new0(struct block_decoder, 1);

	decoder->container = container;
	decoder->steps = steps;
	decoder->streams = g_hash_table_new_full(NULL, NULL, NULL, sample_stream_free);
	return decoder;
}

void block_decoder_free(struct block_decoder *decoder)
{
	g_hash_table_unref(decoder->streams);
	g_free(decoder);
}

static bool block_load(struct block_decoder *decoder, const struct step *step)
{
	const struct block_header *header = &step->block->header;
	void *key = GUINT_TO_POINTER(header->stream);
	struct sample_stream *stream = g_hash_table_lookup(decoder->streams, key);

	if (!stream) {
		stream = g_new0(struct sample_stream, 1);
		unpacker_init(&stream->unpacker);
		g_hash_table_insert(decoder->streams, key, stream);
	}
	if (!step_read(step, decoder->container, &stream->decompressor, &stream->records))
		return false;
	if (block_starts_chunk(header))
		unpacker_restart(&stream->unpacker);
	stream->unpacker.stacks.most_size = block_most_snapshot_size(header);
	stream->details =
		header->kind == BLOCK_SCHED_INTERVALS ? stream->records : (struct cursor){};
	decoder->stream = stream;
	return true;
}

static struct cursor details_take(struct sample_stream *stream)
{
	while (cursor_left(&stream->details)) {
		u64 type;
		struct cursor fields = record_take(&stream->details, &type);

		if (type == RECORD_SCHED_INTERVAL)
			return fields;
	}
	return (struct cursor){ .failed = true };
}

static enum item_kind sample_take(struct sample_stream *stream, struct item *item)
{
	item->lost_samples = unpacker_left(&stream->unpacker);
	if (unpacker_next(&stream->unpacker, &item->sample)) {
		item->fields = details_take(stream);
		return ITEM_SAMPLE;
	}
	unpacker_restart(&stream->unpacker);
	stream->decompressor.in_chunk = false;
	return ITEM_DAMAGE;
}

static enum item_kind item_take(struct sample_stream *stream, struct item *item)
{
	while (!unpacker_left(&stream->unpacker)) {
		struct cursor fields;

		if (!cursor_left(&stream->records))
			return ITEM_END;
		fields = record_take(&stream->records, &item->type);
		if (item->type == RECORD_SAMPLE) {
			unpacker_load(&stream->unpacker, fields);
		} else if (item->type > RECORD_SAMPLE && item->type != RECORD_SCHED_INTERVAL) {
			item->fields = fields;
			return ITEM_RECORD;
		}
	}
	return sample_take(stream, item);
}

bool block_decoder_next(struct block_decoder *decoder, struct item *item)
{
	item->fields = (struct cursor){};
	if (!decoder->stream) {
		const struct step *step;

		if (decoder->next_step == decoder->steps->len)
			return false;
		step = step_at(decoder->steps, decoder->next_step++);
		if (!block_load(decoder, step)) {
			item->kind = ITEM_DAMAGE;
			item->lost_samples = step->block->header.sample_count;
			return true;
		}
	}
	item->kind = item_take(decoder->stream, item);
	if (item->kind >= ITEM_END)
		decoder->stream = NULL;
	return true;
}
