// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/ranking.h"

struct slot {
	u32 row;		      /* 1 + the index of the key's row, or 0 if it has none yet */
	const struct cell *last_cell; /* the last cell that was added to the row's total */
};

struct ranking {
	const struct row_request *request;
	const struct profile *profile;
	GArray *rows;
	GArray *slots;		  /* by key */
	struct table run_weights; /* row << 32 | run, to the self weight */
};

#define row_at(ranking, index) (&g_array_index((ranking)->rows, struct row, index))

static struct slot *slot_get(struct ranking *ranking, u32 key)
{
	const struct row_request *request = ranking->request;
	struct slot *slot = array_reach(ranking->slots, struct slot, key);

	if (!slot->row) {
		struct row row = { row_identify(request->context, key).name, key, ROW_NONE };

		if (request->with_events)
			row.events =
				g_new0(struct tally, ranking->profile->data->summary.events->len);
		if (request->run_count)
			row.spread = g_new0(struct spread, 1);
		slot->row = g_array_append_val(ranking->rows, row)->len;
	}
	return slot;
}

static u32 frame_key(const struct ranking *ranking, u32 frame)
{
	const struct grouping *by = ranking->request->context->by;

	return by->frame_key ? by->frame_key(&ranking->profile->data->frames, frame) : frame;
}

static void self_add(struct ranking *ranking, const struct cell *cell, u32 key)
{
	u32 event = cell_label(ranking->profile, cell, LABEL_EVENT);
	u32 index = slot_get(ranking, key)->row - 1;
	struct row *row = row_at(ranking, index);
	u64 run_key = (u64)index << 32 | cell_label(ranking->profile, cell, LABEL_RUN);

	if (row->events)
		tally_add(&row->events[event], cell->tally);
	if (event != ranking->request->event)
		return;
	tally_add(&row->self, cell->tally);
	if (row->spread && cell->tally.weight)
		table_put(&ranking->run_weights, run_key,
			  table_get(&ranking->run_weights, run_key) + cell->tally.weight);
}

static void total_add(struct ranking *ranking, const struct cell *cell, u32 key)
{
	struct slot *slot = slot_get(ranking, key);

	if (slot->last_cell != cell)
		tally_add(&row_at(ranking, slot->row - 1)->total, cell->tally);
	slot->last_cell = cell;
}

static void stack_totals_add(struct ranking *ranking, const struct cell *cell)
{
	u64 levels = ranking->request->options->max_depth ?: UINT64_MAX;

	for (u32 id = cell->stack; id != STACK_EMPTY && levels; levels--) {
		struct stack_node node = stacks_node(&ranking->profile->stacks, id);

		if (node.frame != FRAME_TRUNCATED)
			total_add(ranking, cell, frame_key(ranking, node.frame));
		id = node.parent;
	}
}

static void cell_add(struct ranking *ranking, const struct cell *cell)
{
	enum label label = ranking->request->context->by->label;
	u32 leaf = stacks_node(&ranking->profile->stacks, cell->stack).frame;
	u32 key = label ? cell_label(ranking->profile, cell, label) : frame_key(ranking, leaf);

	self_add(ranking, cell, key);
	if (cell_label(ranking->profile, cell, LABEL_EVENT) != ranking->request->event)
		return;
	if (label)
		total_add(ranking, cell, key);
	else
		stack_totals_add(ranking, cell);
}

static void spreads_fill(struct ranking *ranking)
{
	const struct table *weights = &ranking->run_weights;

	for (size_t i = 0; i < weights->capacity; i++)
		if (weights->slots[i].value)
			spread_add(row_at(ranking, (u32)(weights->slots[i].key >> 32))->spread,
				   weights->slots[i].value);
	array_for_each(struct row, row, ranking->rows)
		spread_pad(row->spread, ranking->request->run_count);
}

static int row_compare(const void *a, const void *b, void *data)
{
	const struct row *left = a, *right = b;
	const struct row_request *request = data;
	int by_self = tally_compare(right->self, left->self);
	int by_total = tally_compare(right->total, left->total);
	int order = request->options->sorts_by_total ? by_total ?: by_self : by_self ?: by_total;

	for (u32 i = 0; !order && left->events && i < request->profile->data->summary.events->len;
	     i++)
		order = tally_compare(right->events[i], left->events[i]);
	return order ?: row_compare_names(left, right);
}

static void row_clear(void *row)
{
	g_free(((struct row *)row)->events);
	g_free(((struct row *)row)->spread);
}

struct row_list ranking_make(const struct row_request *request)
{
	g_autoptr(GArray) slots = g_array_new(FALSE, TRUE, sizeof(struct slot));
	struct row_list list = { g_array_new(FALSE, FALSE, sizeof(struct row)) };
	struct ranking ranking = { request, request->profile, list.rows, slots };

	g_array_set_clear_func(list.rows, row_clear);
	array_for_each(struct cell, cell, request->profile->cells)
		cell_add(&ranking, cell);
	if (request->run_count)
		spreads_fill(&ranking);
	table_deinit(&ranking.run_weights);
	g_array_sort_with_data(list.rows, row_compare, (void *)request);
	array_for_each(struct row, row, list.rows) {
		struct tally rank = request->options->sorts_by_total ? row->total : row->self;

		if (list.hidden || !row_is_shown(request->options, (u32)(row - row_at(&ranking, 0)),
						 tally_share(rank, request->all))) {
			list.hidden++;
			tally_add(&list.hidden_self, row->self);
		}
	}
	g_array_set_size(list.rows, list.rows->len - list.hidden);
	return list;
}
