// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/read_plan.h"

static GArray *blocks_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct planned_block));
}

static GArray *blocks_of(const struct read_plan *plan, const struct block_header *header)
{
	switch (header->kind) {
	case BLOCK_FACTS:
		return plan->facts;
	case BLOCK_TIMELINE:
		return plan->timeline;
	case BLOCK_SAMPLES:
	case BLOCK_SCHED_INTERVALS:
		return plan->samples;
	default:
		return NULL;
	}
}

/* The last of @blocks if it is of @header's stream. */
static struct planned_block *planned_before(const GArray *blocks, const struct block_header *header)
{
	struct planned_block *last = blocks->len ? planned_at(blocks, blocks->len - 1) : NULL;

	return last && last->block->header.stream == header->stream ? last : NULL;
}

/* In a wrapping file, what is missing before the first whole chunk of a stream is no damage. */
static bool read_plan_enter_wrapped(struct read_plan *plan, const struct block_header *header)
{
	if (!header->number)
		return true;
	plan->wrapped = true;
	if (block_has_columns(header) && !block_starts_chunk(header))
		plan->first_ns = MAX(plan->first_ns, header->last_ns);
	if (header->kind == BLOCK_TIMELINE && block_starts_chunk(header))
		plan->first_ns = MAX(plan->first_ns, header->first_ns);
	return block_starts_chunk(header);
}

static void read_plan_add(struct read_plan *plan, const struct block *block, bool wraps)
{
	const struct block_header *header = &block->header;
	struct planned_block planned = { .block = block, .order_ns = header->first_ns };
	GArray *blocks = blocks_of(plan, header);
	struct planned_block *before = blocks ? planned_before(blocks, header) : NULL;

	if (before && block_is_copy(before->block, block)) {
		before->copy = block;
		return;
	}
	if (!blocks || (wraps && !before && !read_plan_enter_wrapped(plan, header)))
		return;
	if (before)
		planned.order_ns = MAX(planned.order_ns, before->order_ns);
	if (header->kind != BLOCK_TIMELINE && (before || !wraps))
		plan->missing_blocks +=
			header->number - (before ? before->block->header.number + 1 : 0);
	if (header->kind == BLOCK_TIMELINE)
		plan->covered_ns = header->last_ns;
	if (header->last_ns != UINT64_MAX)
		plan->last_ns = MAX(plan->last_ns, header->last_ns);
	g_array_append_val(blocks, planned);
}

/* When the surviving samples begin, or 0. A rewritten checkpoint is older than they are. */
static u64 kept_samples_start(const struct read_plan *plan)
{
	u64 start_ns = UINT64_MAX;

	array_for_each(struct planned_block, planned, plan->samples) {
		if (!planned->block->header.number)
			return 0;
		start_ns = MIN(start_ns, planned->block->header.first_ns);
	}
	return plan->samples->len ? start_ns : 0;
}

void read_plan_init(struct read_plan *plan, const struct container *container)
{
	*plan = (struct read_plan){ blocks_new(), blocks_new(), blocks_new() };
	array_for_each(struct block, block, container->blocks)
		read_plan_add(plan, block, container->header.flags & FILE_WRAPS);
	if (plan->wrapped)
		plan->first_ns = MAX(plan->first_ns, kept_samples_start(plan));
}

void read_plan_deinit(struct read_plan *plan)
{
	g_array_unref(plan->facts);
	g_array_unref(plan->timeline);
	g_array_unref(plan->samples);
}

/* Keeps the timeline from the last checkpoint before the range to the range's end. */
static void timeline_select(GArray *timeline, u64 from_ns, u64 until_ns)
{
	guint first = 0, end;

	for (end = 0; end < timeline->len; end++) {
		const struct block_header *header = &planned_at(timeline, end)->block->header;

		if (header->first_ns >= until_ns)
			break;
		if (block_starts_chunk(header) && header->first_ns <= from_ns)
			first = end;
	}
	g_array_set_size(timeline, end);
	if (first)
		g_array_remove_range(timeline, 0, first);
}

/* Keeps the blocks that overlap the range, and those before them in their chunks. */
static void samples_select(GArray *samples, u16 skipped_kind, u64 from_ns, u64 until_ns)
{
	const struct block_header *needed = NULL;
	guint first_kept = samples->len;

	for (guint i = samples->len; i-- > 0;) {
		const struct block_header *header = &planned_at(samples, i)->block->header;

		if (header->kind == skipped_kind)
			continue;
		if (header->last_ns >= from_ns && header->first_ns < until_ns)
			needed = header;
		if (needed && needed->stream == header->stream && needed->chunk == header->chunk)
			*planned_at(samples, --first_kept) = *planned_at(samples, i);
	}
	if (first_kept)
		g_array_remove_range(samples, 0, first_kept);
}

static int planned_compare(const void *a_data, const void *b_data)
{
	const struct planned_block *a = a_data, *b = b_data;

	return COMPARE(a->order_ns, b->order_ns);
}

void read_plan_select(struct read_plan *plan, u16 skipped_kind, u64 from_ns, u64 until_ns)
{
	u64 horizon_ns = UINT64_MAX;

	timeline_select(plan->timeline, from_ns, until_ns);
	samples_select(plan->samples, skipped_kind, from_ns, until_ns);
	/* The sort is stable, so each stream keeps its order. */
	g_array_sort(plan->samples, planned_compare);
	for (guint i = plan->samples->len; i-- > 0;) {
		struct planned_block *planned = planned_at(plan->samples, i);

		horizon_ns = MIN(horizon_ns, planned->block->header.first_ns);
		planned->horizon_ns = MAX(horizon_ns, from_ns);
	}
}

u64 read_plan_size(const struct read_plan *plan)
{
	u64 size = 0;

	array_for_each(struct planned_block, planned, plan->timeline)
		size += planned->block->header.size;
	array_for_each(struct planned_block, planned, plan->samples)
		size += planned->block->header.size;
	return size;
}

bool planned_read(const struct planned_block *planned, struct container *container,
		  struct block_decompressor *decompressor, struct cursor *records)
{
	return block_read(container, decompressor, planned->block, records) ||
	       (planned->copy && block_read(container, decompressor, planned->copy, records));
}
