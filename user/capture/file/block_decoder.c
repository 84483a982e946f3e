// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/unpack.h"
#include "capture/file/block_decoder.h"
#include "capture/record_layout.h"

struct sample_stream {
	struct inflater inflater;
	struct unpacker unpacker;
	struct cursor records; /* the rest of the block */
	struct cursor details; /* in one of stints the same, from the next stint's record on */
};

struct feed {
	struct container *container;
	const GArray *steps;
	guint next_step;
	GHashTable *streams;	      /* of struct sample_stream, by number */
	struct sample_stream *stream; /* whose block is being read */
};

static void sample_stream_free(void *data)
{
	struct sample_stream *stream = data;

	inflater_deinit(&stream->inflater);
	unpacker_deinit(&stream->unpacker);
	g_free(stream);
}

struct feed *feed_new(struct container *container, const GArray *steps)
{
	struct feed *feed = g_new0(struct feed, 1);

	feed->container = container;
	feed->steps = steps;
	feed->streams = g_hash_table_new_full(NULL, NULL, NULL, sample_stream_free);
	return feed;
}

void feed_free(struct feed *feed)
{
	g_hash_table_unref(feed->streams);
	g_free(feed);
}

static bool block_load(struct feed *feed, const struct step *step)
{
	const struct block_header *header = &step->block->header;
	void *key = GUINT_TO_POINTER(header->stream);
	struct sample_stream *stream = g_hash_table_lookup(feed->streams, key);

	if (!stream) {
		stream = g_new0(struct sample_stream, 1);
		unpacker_init(&stream->unpacker);
		g_hash_table_insert(feed->streams, key, stream);
	}
	if (!step_read(step, feed->container, &stream->inflater, &stream->records))
		return false;
	if (block_starts_chunk(header))
		unpacker_restart(&stream->unpacker);
	stream->unpacker.stacks.most_size = block_most_snapshot_size(header);
	stream->details = header->kind == BLOCK_STINTS ? stream->records : (struct cursor){};
	feed->stream = stream;
	return true;
}

static struct cursor details_take(struct sample_stream *stream)
{
	while (cursor_left(&stream->details)) {
		u64 type;
		struct cursor fields = record_take(&stream->details, &type);

		if (type == RECORD_STINT)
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
	stream->inflater.in_chunk = false;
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
		} else if (item->type > RECORD_SAMPLE && item->type != RECORD_STINT) {
			item->fields = fields;
			return ITEM_RECORD;
		}
	}
	return sample_take(stream, item);
}

bool feed_next(struct feed *feed, struct item *item)
{
	item->fields = (struct cursor){};
	if (!feed->stream) {
		const struct step *step;

		if (feed->next_step == feed->steps->len)
			return false;
		step = step_at(feed->steps, feed->next_step++);
		if (!block_load(feed, step)) {
			item->kind = ITEM_DAMAGE;
			item->lost_samples = step->block->header.sample_count;
			return true;
		}
	}
	item->kind = item_take(feed->stream, item);
	if (item->kind >= ITEM_END)
		feed->stream = NULL;
	return true;
}
