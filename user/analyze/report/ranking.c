// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/report/rows.h"

struct slot {
	u32 row;		      /* one more than its index; 0 until the key has one */
	const struct cell *last_cell; /* that was added to the total */
};

struct ranking {
	struct report *report;
	const struct profile *profile;
	GArray *slots;		  /* by key */
	struct table run_weights; /* row << 32 | run, to the self weight */
};

static struct slot *slot_get(struct ranking *ranking, u32 key)
{
	struct report *report = ranking->report;
	struct slot *slot;

	if (key >= ranking->slots->len)
		g_array_set_size(ranking->slots, key + 1);
	slot = &g_array_index(ranking->slots, struct slot, key);
	if (!slot->row) {
		struct row row = { .name = row_name(report, key), .key = key, .parent = ROW_NONE };

		if (report->shows_all_events)
			row.events = g_new0(struct tally, report->data->summary.events->len);
		if (report->shows_spreads)
			row.spread = g_new0(struct spread, 1);
		slot->row = g_array_append_val(report->rows, row)->len;
	}
	return slot;
}

static u32 frame_key(const struct report *report, u32 frame)
{
	return report->options.by == BY_MODULE ? frame_get(&report->data->frames, frame)->module :
						 frame;
}

static void self_add(struct ranking *ranking, const struct cell *cell, u32 key)
{
	u32 event = cell_label(ranking->profile, cell, LABEL_EVENT);
	u32 index = slot_get(ranking, key)->row - 1;
	struct row *row = report_row(ranking->report, index);
	u64 run_key = (u64)index << 32 | cell_label(ranking->profile, cell, LABEL_RUN);

	if (row->events)
		tally_add(&row->events[event], cell->tally);
	if (event != ranking->report->event)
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
		tally_add(&report_row(ranking->report, slot->row - 1)->total, cell->tally);
	slot->last_cell = cell;
}

static void stack_totals_add(struct ranking *ranking, const struct cell *cell)
{
	u64 levels = ranking->report->options.max_depth ?: UINT64_MAX;

	for (u32 id = cell->stack; id != STACK_EMPTY && levels; levels--) {
		struct stack_node node = stacks_node(&ranking->profile->stacks, id);

		if (node.frame != FRAME_TRUNCATED)
			total_add(ranking, cell, frame_key(ranking->report, node.frame));
		id = node.parent;
	}
}

static void cell_add(struct ranking *ranking, const struct cell *cell)
{
	const struct report *report = ranking->report;
	bool is_code = row_kind_is_code(report->options.by);
	u32 leaf = stacks_node(&ranking->profile->stacks, cell->stack).frame;
	u32 key = is_code ? frame_key(report, leaf) :
			    cell_label(ranking->profile, cell, row_kind_labels[report->options.by]);

	self_add(ranking, cell, key);
	if (cell_label(ranking->profile, cell, LABEL_EVENT) != report->event)
		return;
	if (is_code)
		stack_totals_add(ranking, cell);
	else
		total_add(ranking, cell, key);
}

static void spreads_fill(struct ranking *ranking)
{
	const struct table *weights = &ranking->run_weights;
	struct report *report = ranking->report;

	for (size_t i = 0; i < weights->capacity; i++)
		if (weights->slots[i].value)
			spread_add(report_row(report, (u32)(weights->slots[i].key >> 32))->spread,
				   weights->slots[i].value);
	array_for_each(struct row, row, report->rows)
		spread_pad(row->spread, report->runs.count);
}

static int row_compare(const void *a, const void *b, void *data)
{
	const struct row *left = a, *right = b;
	const struct report *report = data;
	int by_self = tally_compare(right->self, left->self);
	int by_total = tally_compare(right->total, left->total);
	int order = report->options.sorts_by_total ? by_total ?: by_self : by_self ?: by_total;

	for (u32 i = 0; !order && left->events && i < report->data->summary.events->len; i++)
		order = tally_compare(right->events[i], left->events[i]);
	return order ?: row_compare_names(left, right);
}

static bool row_has_least_share(const struct report *report, const struct row *row)
{
	struct tally figure = report->options.sorts_by_total ? row->total : row->self;

	return tally_share(figure, report->all) >= report->options.min_share;
}

static void rows_trim(struct report *report)
{
	u64 limit = MIN(report->options.limit ?: UINT64_MAX, report->rows->len);
	u32 shown = 0;

	while (shown < limit && row_has_least_share(report, report_row(report, shown)))
		shown++;
	report->hidden_rows = report->rows->len - shown;
	for (u32 i = shown; i < report->rows->len; i++)
		tally_add(&report->hidden_self, report_row(report, i)->self);
	g_array_set_size(report->rows, shown);
}

void ranking_build(struct report *report, const struct profile *profile)
{
	g_autoptr(GArray) slots = g_array_new(FALSE, TRUE, sizeof(struct slot));
	struct ranking ranking = { .report = report, .profile = profile, .slots = slots };

	array_for_each(struct cell, cell, profile->cells)
		cell_add(&ranking, cell);
	if (report->shows_spreads)
		spreads_fill(&ranking);
	table_deinit(&ranking.run_weights);
	g_array_sort_with_data(report->rows, row_compare, report);
	rows_trim(report);
}
