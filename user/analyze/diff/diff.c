// SPDX-License-Identifier: GPL-2.0-only
/* Compares two captures: adds up their rows, and shares the risk of a false alarm among them. */
#include <math.h>
#include <string.h>

#include "analyze/diff/caveats.h"
#include "analyze/diff/match.h"
#include "analyze/diff/survey.h"
#include "base/error.h"

/* Of the risk that any interval misses, the whole and the kernel get these parts, the rows the
 * rest. */
#define WHOLE_RISK_SHARE 0.2
#define KERNEL_RISK_SHARE 0.1
/* The kernel's work is mostly on memory that others share, so its speed drifts further. */
#define KERNEL_DRIFT_FACTOR 3

static int cell_compare(const void *a, const void *b, void *profile)
{
	return COMPARE(cell_label(profile, a, LABEL_RUN), cell_label(profile, b, LABEL_RUN));
}

static bool side_finish(struct diff *diff, int index, GError **error)
{
	struct diff_side *side = &diff->sides[index];

	trust_init(&side->trust, side->data, side->event, NEED_SAMPLES);
	side->has_stacks = dataset_has_stacks(side->data, side->event);
	g_array_sort_with_data(side->profile->cells, cell_compare, side->profile);
	/* A program that failed to start must not pass for a fast one. */
	return diff_event(diff, index)->read.samples ||
	       fail(error,
		    "%s has no samples of %s%s, so there is nothing to compare; record for longer or at a higher rate",
		    diff_capture(diff, index)->path, diff_event(diff, index)->name,
		    filter_has_time(side->data->options.filter) ? " in that time" : "");
}

static void cells_add(struct diff *diff, int side)
{
	const struct profile *profile = diff->sides[side].profile;
	g_autofree const struct cell **counted = g_new0(const struct cell *, diff->rows->len + 1);

	array_for_each(struct cell, cell, profile->cells) {
		diff_cell_add(&diff->whole.amounts[side], &diff->sides[side], cell);
		if (origin_is_kernel(cell_label(profile, cell, LABEL_ORIGIN)))
			diff_cell_add(&diff->kernel.amounts[side], &diff->sides[side], cell);
		for (u32 id = cell->stack; id != STACK_EMPTY;) {
			struct stack_node node = stacks_node(&profile->stacks, id);
			u32 row = diff_row_of(diff, side, node.frame);
			int first = id == cell->stack ? DIFF_SELF : DIFF_TOTAL;

			id = node.parent;
			if (row == DIFF_NO_ROW || counted[row] == cell)
				continue;
			counted[row] = cell;
			for (int measure = first; measure < DIFF_MEASURES; measure++)
				diff_cell_add(&diff_row(diff, row)->figures[measure].amounts[side],
					      &diff->sides[side], cell);
		}
	}
}

static u64 figure_samples(const struct diff_figure *figure)
{
	return figure->amounts[DIFF_BEFORE].tally.samples +
	       figure->amounts[DIFF_AFTER].tally.samples;
}

/*
 * Weighted Bonferroni: each row gets the part of @risk that it has of the samples of both sides.
 * Thousands of cold functions thus neither raise alarms nor blur the few hot ones.
 */
static void rows_estimate(struct diff *diff, enum diff_measure measure, double risk)
{
	u64 samples = 0;

	array_for_each(struct diff_row, row, diff->rows)
		samples += figure_samples(&row->figures[measure]);
	array_for_each(struct diff_row, row, diff->rows) {
		struct diff_figure *figure = &row->figures[measure];

		if (figure_samples(figure))
			figure->change =
				change_estimate(figure->amounts, diff->surveys,
						risk * share_of(figure_samples(figure), samples),
						diff->options.drift);
	}
}

/* A loss in system calls or faults is spread over dozens of functions, and may show in none. */
static bool kernel_is_comparable(const struct diff *diff)
{
	u64 samples = figure_samples(&diff->kernel);

	for (int side = 0; side < DIFF_SIDES; side++)
		if (!diff_sees_kernel(diff, side) ||
		    name_filter_is_set(&diff->sides[side].data->options.filter->modules))
			return false;
	return samples && samples < figure_samples(&diff->whole);
}

static void changes_estimate(struct diff *diff)
{
	double risk = 1 - diff->options.confidence, rows_risk = risk * (1 - WHOLE_RISK_SHARE);

	diff->whole.change = change_estimate(diff->whole.amounts, diff->surveys,
					     risk * WHOLE_RISK_SHARE, diff->options.drift);
	diff->has_kernel = kernel_is_comparable(diff);
	if (diff->has_kernel) {
		diff->kernel.change = change_estimate(diff->kernel.amounts, diff->surveys,
						      risk * KERNEL_RISK_SHARE,
						      KERNEL_DRIFT_FACTOR * diff->options.drift);
		rows_risk -= risk * KERNEL_RISK_SHARE;
	}
	rows_risk /= diff->has_totals ? DIFF_MEASURES : 1;
	rows_estimate(diff, DIFF_SELF, rows_risk);
	if (diff->has_totals)
		rows_estimate(diff, DIFF_TOTAL, rows_risk);
}

static int change_compare(const struct change *a, const struct change *b)
{
	return COMPARE(change_is_real(b), change_is_real(a)) ?:
		       COMPARE(fabs(change_size(b)), fabs(change_size(a)));
}

/* False for a caller that only the stacks of one side know. */
static bool row_is_comparable(const struct diff *diff, const struct diff_row *row)
{
	return figure_samples(&row->figures[diff->has_totals ? DIFF_TOTAL : DIFF_SELF]);
}

static int row_compare(const void *a, const void *b, void *data)
{
	const struct diff_row *left = a, *right = b;
	const struct diff *diff = data;
	int first = diff->options.measure;
	int order = COMPARE(row_is_comparable(diff, right), row_is_comparable(diff, left));

	order = order ?:
			change_compare(&left->figures[first].change, &right->figures[first].change);
	order = order ?:
			change_compare(&left->figures[!first].change,
				       &right->figures[!first].change);
	order = order ?:
			COMPARE(right->figures[first].change.after,
				left->figures[first].change.after);
	return order ?: strverscmp(left->name, right->name) ?: COMPARE(left->serial, right->serial);
}

static void rows_sort(struct diff *diff)
{
	g_autofree u32 *places = g_new(u32, diff->rows->len + 1);

	g_array_sort_with_data(diff->rows, row_compare, diff);
	for (u32 i = 0; i < diff->rows->len; i++) {
		places[diff_row(diff, i)->serial] = i;
		diff->comparable_rows += row_is_comparable(diff, diff_row(diff, i));
	}
	diff->shown_rows = (u32)MIN(diff->options.limit ?: UINT64_MAX, diff->comparable_rows);
	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++)
		for (u32 id = 0; id < side->data->frames.all->len; id++)
			if (side->frame_rows[id] != DIFF_NO_ROW)
				side->frame_rows[id] = places[side->frame_rows[id]];
}

struct diff *diff_new(struct dataset *before, struct dataset *after,
		      const struct diff_options *options, GError **error)
{
	g_autoptr(Diff) diff = g_new0(struct diff, 1);

	diff->options = *options;
	diff->sides[DIFF_BEFORE].data = before;
	diff->sides[DIFF_AFTER].data = after;
	diff->rows = g_array_new(FALSE, FALSE, sizeof(struct diff_row));
	diff->caveats = g_ptr_array_new_with_free_func(g_free);
	diff->storage = g_string_chunk_new(4 * KIB);
	if (!diff_match_events(diff, error))
		return NULL;
	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++)
		side->profile = profile_new(side->data, LABEL_BIT(RUN) | LABEL_BIT(ORIGIN),
					    STACKS_OF_FRAMES);
	return g_steal_pointer(&diff);
}

bool diff_compare(struct diff *diff, GError **error)
{
	if (!side_finish(diff, DIFF_BEFORE, error) || !side_finish(diff, DIFF_AFTER, error))
		return false;
	diff->has_totals =
		diff->sides[DIFF_BEFORE].has_stacks && diff->sides[DIFF_AFTER].has_stacks;
	if (diff->options.measure == DIFF_TOTAL && !diff->has_totals)
		return fail(
			error,
			"totals need samples with stacks in both captures; record with -g, or leave out --sort total");
	diff_match_frames(diff);
	diff_survey(diff);
	for (int side = 0; side < DIFF_SIDES; side++)
		cells_add(diff, side);
	changes_estimate(diff);
	rows_sort(diff);
	diff_caveats_find(diff);
	return true;
}

void diff_free(struct diff *diff)
{
	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++) {
		trust_deinit(&side->trust);
		g_clear_pointer(&side->profile, profile_free);
		g_free(side->frame_rows);
	}
	g_array_unref(diff->rows);
	g_ptr_array_unref(diff->caveats);
	g_string_chunk_free(diff->storage);
	g_free(diff);
}

bool diff_is_regression(const struct diff *diff, const struct change *change, double growth)
{
	double gain = change_size(change) - change->load;

	return change->low > 0 && gain > growth * change->before &&
	       gain >= MIN(DIFF_LEAST_REGRESSION, growth) * diff->whole.change.before;
}
