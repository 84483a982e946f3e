// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/timeline_reader.h"

#define FORGET_INTERVAL_NS NS_PER_S

void timeline_reader_init(struct timeline_reader *reader, struct container *container)
{
	*reader = (struct timeline_reader){ timeline_new(), .container = container };
}

void timeline_reader_deinit(struct timeline_reader *reader)
{
	block_decompressor_deinit(&reader->decompressor);
	history_deinit(&reader->damage);
	timeline_free(reader->timeline);
}

void timeline_reader_start(struct timeline_reader *reader, const struct read_plan *plan,
			   u64 from_ns)
{
	const GArray *blocks = reader->blocks = plan->timeline;

	if (blocks->len && planned_at(blocks, 0)->block->header.first_ns <= from_ns)
		reader->next_number = planned_at(blocks, 0)->block->header.number;
}

static void past_forget(struct timeline_reader *reader, u64 before_ns)
{
	if (reader->forget_debt || before_ns < reader->forgotten_ns + FORGET_INTERVAL_NS)
		return;
	reader->forget_debt = timeline_forget(reader->timeline, before_ns);
	reader->forgotten_ns = before_ns;
}

static void gap_apply(struct timeline_reader *reader, u64 until_ns)
{
	timeline_apply(
		reader->timeline,
		&(struct record){ .type = RECORD_GAP, .gap = { reader->latest_ns, until_ns } });
	history_add(&reader->damage, reader->latest_ns, true, NULL);
	reader->is_in_sync = false;
	reader->to_skip = reader->to_hide = 0;
}

/* Loads the next block of the timeline, if it begins by @time_ns. */
static bool block_load(struct timeline_reader *reader, u64 time_ns)
{
	const struct block_header *header;
	const struct planned_block *planned;

	if (reader->next_block == reader->blocks->len)
		return false;
	planned = planned_at(reader->blocks, reader->next_block);
	header = &planned->block->header;
	/* What lies between the last block and this one is missing. */
	if (header->number != reader->next_number) {
		reader->damaged_blocks++;
		reader->next_number = header->number;
		gap_apply(reader, header->first_ns);
	}
	if (header->first_ns > time_ns)
		return false;

	reader->next_block++;
	reader->next_number++;
	reader->bytes_read += header->size;
	reader->latest_ns = MAX(reader->latest_ns, header->first_ns);
	if (!planned_read(planned, reader->container, &reader->decompressor, &reader->records)) {
		reader->damaged_blocks++;
		gap_apply(reader, header->last_ns);
	} else if (!header->number) {
		reader->is_in_sync = true;
	}
	return true;
}

/* Applies the block's records until there is one for the caller. */
static bool records_apply(struct timeline_reader *reader, struct record *record)
{
	while (cursor_left(&reader->records)) {
		bool skipped = reader->to_skip, hidden = reader->to_hide;
		u64 type;
		struct cursor fields = record_fields_take(&reader->records, &type);

		reader->to_skip -= skipped;
		reader->to_hide -= hidden;
		if (skipped || type < RECORD_PROCESS || type >= RECORD_SAMPLE ||
		    !record_decode(type, &fields, record))
			continue;
		record->time_ns = reader->latest_ns = MAX(reader->latest_ns, record->time_ns);
		if (type == RECORD_CHECKPOINT) {
			if (!reader->is_in_sync)
				history_add(&reader->damage, record->time_ns, false, NULL);
			reader->to_skip = reader->is_in_sync ? record->checkpoint.count : 0;
			reader->to_hide = record->checkpoint.count;
			reader->is_in_sync = true;
			continue;
		}
		timeline_apply(reader->timeline, record);
		reader->forget_debt -= !!reader->forget_debt;
		if (!hidden || type == RECORD_PAUSE || type == RECORD_RUN)
			return true;
	}
	return false;
}

bool timeline_reader_next(struct timeline_reader *reader, const struct planned_block *ahead,
			  struct record *record)
{
	do {
		if (records_apply(reader, record))
			return true;
		past_forget(reader, MIN(reader->latest_ns, ahead ? ahead->horizon_ns : UINT64_MAX));
	} while (block_load(reader, ahead ? ahead->block->header.last_ns : UINT64_MAX));
	return false;
}
