// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/read_plan.h"

static GArray *steps_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct step));
}

static GArray *steps_of(const struct read_plan *plan, const struct block_header *header)
{
	switch (header->kind) {
	case BLOCK_FACTS:
		return plan->facts;
	case BLOCK_TIMELINE:
		return plan->changes;
	case BLOCK_SAMPLES:
	case BLOCK_SCHED_INTERVALS:
		return plan->samples;
	default:
		return NULL;
	}
}

/* The last of @steps if it is of @header's stream. */
static struct step *step_before(const GArray *steps, const struct block_header *header)
{
	struct step *last = steps->len ? step_at(steps, steps->len - 1) : NULL;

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
	struct step step = { .block = block, .order_ns = header->first_ns };
	GArray *steps = steps_of(plan, header);
	struct step *before = steps ? step_before(steps, header) : NULL;

	if (before && block_is_copy(before->block, block)) {
		before->copy = block;
		return;
	}
	if (!steps || (wraps && !before && !read_plan_enter_wrapped(plan, header)))
		return;
	if (before)
		step.order_ns = MAX(step.order_ns, before->order_ns);
	if (header->kind != BLOCK_TIMELINE && (before || !wraps))
		plan->missing_blocks +=
			header->number - (before ? before->block->header.number + 1 : 0);
	if (header->kind == BLOCK_TIMELINE)
		plan->covered_ns = header->last_ns;
	if (header->last_ns != UINT64_MAX)
		plan->last_ns = MAX(plan->last_ns, header->last_ns);
	g_array_append_val(steps, step);
}

/* A checkpoint that was written again is older than the samples that are left around it. */
static u64 kept_samples_start(const struct read_plan *plan)
{
	u64 start_ns = UINT64_MAX;

	array_for_each(struct step, step, plan->samples) {
		if (!step->block->header.number)
			return 0;
		start_ns = MIN(start_ns, step->block->header.first_ns);
	}
	return plan->samples->len ? start_ns : 0;
}

void read_plan_init(struct read_plan *plan, const struct container *container)
{
	*plan = (struct read_plan){ steps_new(), steps_new(), steps_new() };
	array_for_each(struct block, block, container->blocks)
		read_plan_add(plan, block, container->header.flags & FILE_WRAPS);
	if (plan->wrapped)
		plan->first_ns = MAX(plan->first_ns, kept_samples_start(plan));
}

void read_plan_deinit(struct read_plan *plan)
{
	g_array_unref(plan->facts);
	g_array_unref(plan->changes);
	g_array_unref(plan->samples);
}

/* Keeps the changes from the last checkpoint before the range to the range's end. */
static void changes_select(GArray *changes, u64 from_ns, u64 until_ns)
{
	guint first = 0, end;

	for (end = 0; end < changes->len; end++) {
		const struct block_header *header = &step_at(changes, end)->block->header;

		if (header->first_ns >= until_ns)
			break;
		if (block_starts_chunk(header) && header->first_ns <= from_ns)
			first = end;
	}
	g_array_set_size(changes, end);
	if (first)
		g_array_remove_range(changes, 0, first);
}

/* Keeps the blocks that overlap the range, and those before them in their chunks. */
static void samples_select(GArray *samples, u64 from_ns, u64 until_ns)
{
	const struct block_header *needed = NULL;
	guint first_kept = samples->len;

	for (guint i = samples->len; i-- > 0;) {
		const struct block_header *header = &step_at(samples, i)->block->header;

		if (header->last_ns >= from_ns && header->first_ns < until_ns)
			needed = header;
		if (needed && needed->stream == header->stream && needed->chunk == header->chunk)
			*step_at(samples, --first_kept) = *step_at(samples, i);
	}
	if (first_kept)
		g_array_remove_range(samples, 0, first_kept);
}

static int step_compare(const void *a_data, const void *b_data)
{
	const struct step *a = a_data, *b = b_data;

	return COMPARE(a->order_ns, b->order_ns);
}

void read_plan_drop(struct read_plan *plan, enum block_kind kind)
{
	guint count = 0;

	array_for_each(struct step, step, plan->samples)
		if (step->block->header.kind != kind)
			*step_at(plan->samples, count++) = *step;
	g_array_set_size(plan->samples, count);
}

void read_plan_select(struct read_plan *plan, u64 from_ns, u64 until_ns)
{
	u64 horizon_ns = UINT64_MAX;

	changes_select(plan->changes, from_ns, until_ns);
	samples_select(plan->samples, from_ns, until_ns);
	/* The sort is stable, so each stream keeps its order. */
	g_array_sort(plan->samples, step_compare);
	for (guint i = plan->samples->len; i-- > 0;) {
		struct step *step = step_at(plan->samples, i);

		horizon_ns = MIN(horizon_ns, step->block->header.first_ns);
		step->horizon_ns = MAX(horizon_ns, from_ns);
	}
}

u64 read_plan_size(const struct read_plan *plan)
{
	u64 size = 0;

	array_for_each(struct step, step, plan->changes)
		size += step->block->header.size;
	array_for_each(struct step, step, plan->samples)
		size += step->block->header.size;
	return size;
}

bool step_read(const struct step *step, struct container *container,
	       struct block_decompressor *decompressor, struct cursor *records)
{
	return block_read(container, decompressor, step->block, records) ||
	       (step->copy && block_read(container, decompressor, step->copy, records));
}
