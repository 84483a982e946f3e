// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/block_allocator.h"
#include "capture/kept_names.h"
#include "capture/writer.h"

#define METADATA_LEVEL 3
#define METADATA_WINDOW_LOG 18
/* A checkpoint is due when the file has grown by this, and by SHARE times the last one's size. */
#define CHECKPOINT_MIN_DISTANCE (4 * MIB)
#define CHECKPOINT_SHARE 32
/* How long the collector may still ask about a process as it was. */
#define HISTORY_NS (2 * NS_PER_S)
/* Forgetting visits every task, so it waits longer unless there was a record for every few. */
#define FORGET_INTERVAL_NS (NS_PER_S / 2)
#define QUIET_FORGET_INTERVAL_NS (8 * NS_PER_S)
#define TASKS_PER_RECORD 4
/*
 * A wrapping file gives its names at most a fifth of its size. They are written again when it has
 * grown by SHARE times theirs, but no later than a third of it before they would be overwritten.
 */
#define NAMES_DIVISOR 5
#define NAMES_SHARE 8
#define NAMES_MARGIN_DIVISOR 3
/* Whatever a program calls its code, this bounds the memory that the names take. */
#define MAX_COMPRESSION 16

/* The facts or the timeline records that wait for their block. */
struct metadata {
	struct block_compressor compressor;
	struct buffer records;
	u64 raw_size; /* of the recent blocks, before and after compression */
	u64 stored_size;
};

struct capture_writer {
	struct capture_sink sink;
	struct block_allocator allocator;
	size_t block_size;
	struct metadata facts_block;
	struct metadata timeline_block;
	GPtrArray *copies; /* of the blocks since the last flush, to be written a second time */

	/* When wrapping. */
	GPtrArray *repeated_facts; /* those that each checkpoint repeats */
	struct kept_names names;
	u64 names_at;	/* the allocator's @block_bytes when all were last written */
	u64 names_size; /* of those blocks */

	struct timeline *timeline;
	u64 latest_ns;	      /* no timeline record may be earlier than this */
	u64 covered_ns;	      /* until when the timeline's blocks so far reach */
	bool timeline_is_cut; /* by a limit; a block cannot be read without those before it */
	u64 forgotten_ns;
	u64 forget_debt;    /* records to write before the timeline no longer counts as quiet */
	u64 checkpoint_due; /* when the allocator's @block_bytes reach this */
	u64 checkpoint_epoch;
};

static void metadata_init(struct metadata *metadata, enum block_kind kind)
{
	block_compressor_init(&metadata->compressor, kind, 0, METADATA_LEVEL, METADATA_WINDOW_LOG);
}

static void metadata_deinit(struct metadata *metadata)
{
	block_compressor_deinit(&metadata->compressor);
	buffer_deinit(&metadata->records);
}

struct capture_writer *capture_writer_new(struct capture_sink sink, struct capture_limit limit)
{
	struct capture_writer *writer = g_new0(struct capture_writer, 1);

	writer->sink = sink;
	block_allocator_init(&writer->allocator, sink, limit);
	writer->block_size = block_allocator_block_size(&writer->allocator);
	metadata_init(&writer->facts_block, BLOCK_FACTS);
	metadata_init(&writer->timeline_block, BLOCK_TIMELINE);
	writer->copies = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	writer->repeated_facts = g_ptr_array_new_with_free_func(g_free);
	kept_names_init(&writer->names);
	writer->timeline = timeline_new();
	writer->checkpoint_due = CHECKPOINT_MIN_DISTANCE;
	return writer;
}

void capture_writer_free(struct capture_writer *writer)
{
	block_allocator_deinit(&writer->allocator);
	metadata_deinit(&writer->facts_block);
	metadata_deinit(&writer->timeline_block);
	g_ptr_array_unref(writer->copies);
	g_ptr_array_unref(writer->repeated_facts);
	kept_names_deinit(&writer->names);
	timeline_free(writer->timeline);
	g_free(writer);
}

/*
 * Many samples depend on each block of metadata, so it is written twice, a flush apart. A wrapping
 * file repeats its metadata anyway.
 */
static bool metadata_flush(struct capture_writer *writer, struct metadata *metadata, u64 first_ns,
			   u64 last_ns, enum block_priority priority)
{
	g_autoptr(GBytes) block = NULL;
	bool is_put;

	block_compressor_add(&metadata->compressor, metadata->records.bytes,
			     buffer_size(&metadata->records));
	metadata->raw_size += buffer_size(&metadata->records);
	buffer_clear(&metadata->records);
	block = block_compressor_finish(&metadata->compressor, first_ns, last_ns, 0);
	metadata->stored_size += g_bytes_get_size(block);
	is_put =
		block_allocator_put(&writer->allocator, writer->sink, g_bytes_ref(block), priority);
	if (writer->allocator.limit.wrap)
		return true;
	if (is_put) {
		g_ptr_array_add(writer->copies, g_steal_pointer(&block));
		return true;
	}
	/* Reuse the block's number, since readers take a missing one for damage. */
	metadata->compressor.header.number--;
	block_allocator_cut(&writer->allocator);
	return false;
}

static void copies_flush(struct capture_writer *writer, guint count, enum block_priority priority)
{
	for (guint i = 0; i < count; i++)
		block_allocator_put(&writer->allocator, writer->sink,
				    g_bytes_ref(writer->copies->pdata[i]), priority);
	g_ptr_array_remove_range(writer->copies, 0, count);
}

static void facts_flush(struct capture_writer *writer, enum block_priority priority)
{
	if (!buffer_size(&writer->facts_block.records))
		return;
	block_compressor_restart(&writer->facts_block.compressor);
	metadata_flush(writer, &writer->facts_block, 0, 0, priority);
}

static void timeline_flush(struct capture_writer *writer)
{
	if (writer->timeline_is_cut)
		buffer_clear(&writer->timeline_block.records);
	else
		writer->timeline_is_cut =
			!metadata_flush(writer, &writer->timeline_block, writer->covered_ns,
					writer->latest_ns, PRIORITY_TIMELINE);
	writer->covered_ns = writer->latest_ns;
}

static void fact_store(void *context, const struct record *record)
{
	struct capture_writer *writer = context;

	record_encode(record, &writer->facts_block.records);
	if (buffer_size(&writer->facts_block.records) >= writer->block_size)
		facts_flush(writer, PRIORITY_METADATA);
}

static u64 facts_size(const struct capture_writer *writer)
{
	return writer->facts_block.raw_size + buffer_size(&writer->facts_block.records);
}

static void fact_write(struct capture_writer *writer, const struct record *record)
{
	u64 before = facts_size(writer);

	fact_store(writer, record);
	/* Totals and call counts need no repeating: the collector rewrites them anyway. */
	if (!writer->allocator.limit.wrap || record->type == RECORD_TOTALS ||
	    record->type == RECORD_CALLS)
		return;
	if (fact_names_code(record))
		kept_names_add(&writer->names, record, facts_size(writer) - before,
			       writer->latest_ns);
	else
		g_ptr_array_add(writer->repeated_facts, record_copy(record));
}

static void timeline_store(void *context, const struct record *record)
{
	struct capture_writer *writer = context;

	record_encode(record, &writer->timeline_block.records);
	if (buffer_size(&writer->timeline_block.records) >= writer->block_size)
		timeline_flush(writer);
}

void capture_write(struct capture_writer *writer, const struct record *record)
{
	struct record ordered;

	if (record_is_fact(record)) {
		fact_write(writer, record);
		return;
	}
	ordered = *record;
	ordered.time_ns = writer->latest_ns = MAX(writer->latest_ns, record->time_ns);
	timeline_apply(writer->timeline, &ordered);
	writer->forget_debt -= !!writer->forget_debt;
	timeline_store(writer, &ordered);
}

static bool names_are_older(const struct capture_writer *writer, u64 distance)
{
	return writer->allocator.limit.wrap &&
	       writer->allocator.block_bytes - writer->names_at >= distance;
}

static void names_repeat_if_due(struct capture_writer *writer)
{
	struct metadata *facts = &writer->facts_block;
	double compression = (double)facts->raw_size / (double)MAX(facts->stored_size, 1);
	u64 limit = writer->allocator.limit.size, room = limit / NAMES_DIVISOR;

	if (!names_are_older(writer, MIN(NAMES_SHARE * writer->names_size,
					 limit - limit / NAMES_MARGIN_DIVISOR)))
		return;
	writer->names_at = writer->allocator.block_bytes;
	kept_names_fit(&writer->names, writer->timeline,
		       (u64)((double)room * CLAMP(compression, 1, MAX_COMPRESSION)));
	facts->raw_size = facts->stored_size = 0;
	kept_names_repeat(&writer->names, writer->timeline, writer->forgotten_ns, fact_store,
			  writer);
	facts_flush(writer, PRIORITY_METADATA);
	writer->names_size = facts->stored_size;
}

static void facts_repeat(struct capture_writer *writer)
{
	struct record_wrapping losses = writer->names.losses;

	pointers_for_each(const struct record, fact, writer->repeated_facts)
		fact_store(writer, fact);
	if (losses.has_dropped_names || losses.has_dropped_code)
		fact_store(writer, &(struct record){ RECORD_WRAPPING, .wrapping = losses });
	facts_flush(writer, PRIORITY_METADATA);
}

static void record_count(void *count, const struct record *record)
{
	++*(u64 *)count;
}

static void checkpoint_write(struct capture_writer *writer)
{
	struct record head = { RECORD_CHECKPOINT, .time_ns = writer->latest_ns };
	u64 start = writer->allocator.block_bytes;
	u64 end;

	block_allocator_begin_checkpoint(&writer->allocator);
	/* First, so that they cannot overwrite the rest, however many they are. */
	names_repeat_if_due(writer);
	timeline_restate(writer->timeline, writer->latest_ns, record_count, &head.checkpoint.count);
	block_compressor_restart(&writer->timeline_block.compressor);
	timeline_store(writer, &head);
	timeline_restate(writer->timeline, writer->latest_ns, timeline_store, writer);
	timeline_flush(writer);
	facts_repeat(writer);
	block_allocator_end_checkpoint(&writer->allocator);

	end = writer->allocator.block_bytes;
	writer->checkpoint_due =
		end + MAX(CHECKPOINT_MIN_DISTANCE, CHECKPOINT_SHARE * (end - start));
	writer->checkpoint_epoch = block_allocator_epoch(&writer->allocator);
}

bool capture_writer_wants_flush(const struct capture_writer *writer)
{
	return block_allocator_epoch(&writer->allocator) != writer->checkpoint_epoch;
}

static void timeline_trim(struct capture_writer *writer)
{
	u64 interval_ns = writer->forget_debt ? QUIET_FORGET_INTERVAL_NS : FORGET_INTERVAL_NS;

	if (writer->latest_ns < writer->forgotten_ns + HISTORY_NS + interval_ns)
		return;
	writer->forgotten_ns = writer->latest_ns - HISTORY_NS;
	writer->forget_debt =
		timeline_forget(writer->timeline, writer->forgotten_ns) / TASKS_PER_RECORD;
}

void capture_writer_flush(struct capture_writer *writer, u64 settled_ns)
{
	guint older_copies = writer->copies->len;

	writer->latest_ns = MAX(writer->latest_ns, settled_ns);
	facts_flush(writer, PRIORITY_METADATA);
	if (buffer_size(&writer->timeline_block.records) ||
	    writer->allocator.last_sample_ns > writer->covered_ns)
		timeline_flush(writer);
	timeline_trim(writer);
	if (capture_writer_wants_flush(writer) ||
	    writer->allocator.block_bytes >= writer->checkpoint_due)
		checkpoint_write(writer);
	copies_flush(writer, older_copies, PRIORITY_SAMPLES);
}

void capture_writer_release(struct capture_writer *writer)
{
	block_allocator_release(&writer->allocator, writer->sink, writer->covered_ns);
}

bool capture_writer_is_tight(struct capture_writer *writer)
{
	return block_allocator_is_tight(&writer->allocator,
					buffer_size(&writer->timeline_block.records));
}

void capture_writer_close(struct capture_writer *writer, const struct record_end *end)
{
	u64 limit = writer->allocator.limit.size;

	/* The last samples and names may have come faster than the checkpoints. */
	if (names_are_older(writer, limit - limit / NAMES_MARGIN_DIVISOR / 2)) {
		names_repeat_if_due(writer);
		facts_repeat(writer);
	}
	writer->latest_ns = UINT64_MAX;
	timeline_flush(writer);
	facts_flush(writer, PRIORITY_METADATA);
	capture_writer_release(writer);
	copies_flush(writer, writer->copies->len, PRIORITY_METADATA);

	record_encode(&(struct record){ .type = RECORD_END, .end = *end },
		      &writer->facts_block.records);
	facts_flush(writer, PRIORITY_END);
	copies_flush(writer, writer->copies->len, PRIORITY_END);
	block_allocator_close(&writer->allocator, writer->sink);
}

const struct timeline *capture_writer_timeline(const struct capture_writer *writer)
{
	return writer->timeline;
}

bool capture_writer_is_full(const struct capture_writer *writer)
{
	return writer->allocator.full;
}

u64 capture_writer_dropped(const struct capture_writer *writer)
{
	return writer->allocator.dropped_samples;
}

u64 capture_writer_take_freed_code(struct capture_writer *writer)
{
	u64 size = writer->names.freed_code_size;

	writer->names.freed_code_size = 0;
	return size;
}

u64 capture_writer_size(const struct capture_writer *writer)
{
	return writer->allocator.size;
}

struct capture_stream *capture_stream_new(struct capture_writer *writer, struct capture_sink sink)
{
	return stream_new(&writer->allocator, sink, false);
}

struct capture_stream *capture_stream_new_for_intervals(struct capture_writer *writer,
							struct capture_sink sink)
{
	return stream_new(&writer->allocator, sink, true);
}
