// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "analyze/diff/diff.h"
#include "analyze/diff/noise.h"
#include "base/error.h"

/* The whole and the kernel get these shares of the risk of a false alarm; the rows get the rest. */
#define WHOLE_RISK_SHARE 0.2
#define KERNEL_RISK_SHARE 0.1
/* The kernel's work is mostly on memory that others share, so its speed drifts further. */
#define KERNEL_DRIFT_FACTOR 3
#define NOTABLE_SHARE 0.01
#define ADVISED_RUNS 5

#define caveat_add(diff, ...) g_ptr_array_add((diff)->caveats, g_strdup_printf(__VA_ARGS__))

static int cell_compare(const void *a, const void *b, void *profile)
{
	return COMPARE(cell_label(profile, a, LABEL_RUN), cell_label(profile, b, LABEL_RUN));
}

static bool side_finish(struct diff_side *side, GError **error)
{
	trust_init(&side->trust, side->data, side->event, NEED_SAMPLES);
	side->has_stacks = dataset_has_stacks(side->data, side->event);
	g_array_sort_with_data(side->profile->cells, cell_compare, side->profile);
	/* Fails without samples, lest a program that did not start pass for a fast one. */
	return side_event(side)->read.samples ||
	       fail(error,
		    "%s has no samples of %s%s, so there is nothing to compare; record for longer or at a higher rate",
		    side_capture(side)->path, side_event(side)->name,
		    filter_has_time(side->data->options.filter) ? " in that time" : "");
}

static void cells_add(struct diff *diff, int side)
{
	const struct profile *profile = diff->sides[side].profile;
	g_autofree const struct cell **counted = g_new0(const struct cell *, diff->rows->len + 1);

	array_for_each(struct cell, cell, profile->cells) {
		diff_cell_add(&diff->whole.amounts[side], diff, side, cell);
		if (origin_is_kernel(cell_label(profile, cell, LABEL_ORIGIN)))
			diff_cell_add(&diff->kernel.amounts[side], diff, side, cell);
		for (u32 id = cell->stack; id != STACK_EMPTY;) {
			struct stack_node node = stacks_node(&profile->stacks, id);
			u32 row = diff->matches.frame_rows[side][node.frame];
			int first = id == cell->stack ? DIFF_SELF : DIFF_TOTAL;

			id = node.parent;
			if (row == DIFF_NO_ROW || counted[row] == cell)
				continue;
			counted[row] = cell;
			for (int measure = first; measure < DIFF_MEASURES; measure++)
				diff_cell_add(&diff_row(diff, row)->values[measure].amounts[side],
					      diff, side, cell);
		}
	}
}

/*
 * Weighted Bonferroni: a row's share of @risk is its share of the samples of both sides. Thousands
 * of cold functions thus neither raise alarms nor blur the few hot ones.
 */
static void rows_estimate(struct diff *diff, enum diff_measure measure, double risk)
{
	u64 samples = 0;

	array_for_each(struct diff_row, row, diff->rows)
		samples += amounts_samples(row->values[measure].amounts);
	array_for_each(struct diff_row, row, diff->rows) {
		struct diff_value *value = &row->values[measure];

		if (amounts_samples(value->amounts))
			value->change = change_estimate(
				value->amounts, diff->noises,
				risk * share_of(amounts_samples(value->amounts), samples),
				diff->options.drift);
	}
}

/* The kernel is judged as a whole too, as a slowdown spread over its functions may show in none. */
static bool kernel_is_comparable(const struct diff *diff)
{
	u64 samples = amounts_samples(diff->kernel.amounts);

	for (int side = 0; side < DIFF_SIDES; side++)
		if (!(side_modes(&diff->sides[side]) & EVENT_IN_KERNEL) ||
		    name_filter_is_set(&diff->sides[side].data->options.filter->modules))
			return false;
	return samples && samples < amounts_samples(diff->whole.amounts);
}

static void changes_estimate(struct diff *diff)
{
	double risk = 1 - diff->options.confidence, rows_risk = risk * (1 - WHOLE_RISK_SHARE);

	diff->whole.change = change_estimate(diff->whole.amounts, diff->noises,
					     risk * WHOLE_RISK_SHARE, diff->options.drift);
	diff->has_kernel = kernel_is_comparable(diff);
	if (diff->has_kernel) {
		diff->kernel.change = change_estimate(diff->kernel.amounts, diff->noises,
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
	return amounts_samples(row->values[diff->has_totals ? DIFF_TOTAL : DIFF_SELF].amounts);
}

static int row_compare(const void *a, const void *b, void *data)
{
	const struct diff_row *left = a, *right = b;
	const struct diff *diff = data;
	int first = diff->options.measure;
	int order = COMPARE(row_is_comparable(diff, right), row_is_comparable(diff, left));

	for (int i = 0; i < DIFF_MEASURES && !order; i++)
		order = change_compare(&left->values[first ^ i].change,
				       &right->values[first ^ i].change);
	if (!order)
		order = COMPARE(right->values[first].change.after,
				left->values[first].change.after);
	return order						       ?:
		       strverscmp(left->match.name, right->match.name) ?:
		       COMPARE(left->serial, right->serial);
}

static void rows_sort(struct diff *diff)
{
	g_autofree u32 *new_indexes = g_new(u32, diff->rows->len + 1);

	g_array_sort_with_data(diff->rows, row_compare, diff);
	for (u32 i = 0; i < diff->rows->len; i++) {
		new_indexes[diff_row(diff, i)->serial] = i;
		diff->comparable_rows += row_is_comparable(diff, diff_row(diff, i));
	}
	diff->shown_rows = (u32)MIN(diff->options.limit ?: UINT64_MAX, diff->comparable_rows);
	for (int side = 0; side < DIFF_SIDES; side++) {
		u32 *rows = diff->matches.frame_rows[side];

		for (u32 id = 0; id < diff->sides[side].data->frames.all->len; id++)
			if (rows[id] != DIFF_NO_ROW)
				rows[id] = new_indexes[rows[id]];
	}
}

/* Adds the caveats of one side: what besides the program may have made it differ. */

static void side_caveats_add(struct diff *diff, int side)
{
	const struct capture_summary *capture = side_capture(&diff->sides[side]);
	const struct trust *trust = &diff->sides[side].trust;
	const struct flaw *unresolved = &trust->flaws[FLAW_UNRESOLVED];
	const struct flaw *cut = &trust->flaws[FLAW_CUT];
	const struct flaw *language = &trust->flaws[FLAW_LANGUAGE];
	double missing = diff->noises[side].missing;

	array_for_each(struct caveat, caveat, trust->caveats)
		if (caveat->kind != CAVEAT_BLIND_SPOT && caveat->kind != CAVEAT_GUEST)
			caveat_add(diff, "%s: %s", capture->path, caveat->text);
	if (missing > 0)
		caveat_add(
			diff,
			"%s lacks %.2f%% of its samples; the intervals allow for that share in each row",
			capture->path, 100 * missing / (1 + missing));
	if (unresolved->share >= NOTABLE_SHARE)
		caveat_add(
			diff,
			"%.0f%% of %s has no name because %s; that is compared by module, as [no symbol]",
			100 * unresolved->share, capture->path, unresolved->why.cause);
	if (diff->has_totals && cut->share >= NOTABLE_SHARE)
		caveat_add(diff, "%.0f%% of the stacks of %s are cut, so its totals are too low",
			   100 * cut->share, capture->path);
	if (language->share >= NOTABLE_SHARE)
		caveat_add(diff, "%.0f%% of the stacks of %s lack %s frames because %s",
			   100 * language->share, capture->path, language->language,
			   language->why.cause);
	if (capture->end.reason == END_DURATION || capture->end.reason == END_INTERRUPTED ||
	    capture->end.reason == END_CONTROL)
		caveat_add(
			diff,
			"%s ended before its target did; amounts compare only if both captures hold the same work",
			capture->path);
	if (!diff->whole.amounts[side].tally.samples)
		caveat_add(diff, "no samples of %s pass the filters", capture->path);
}

static void differences_add(struct diff *diff)
{
	const struct capture_summary *before = side_capture(&diff->sides[DIFF_BEFORE]);
	const struct capture_summary *after = side_capture(&diff->sides[DIFF_AFTER]);
	const char *event = side_event(&diff->sides[DIFF_BEFORE])->record.name;

	if (*before->machine.cpu_model && *after->machine.cpu_model &&
	    strcmp(before->machine.cpu_model, after->machine.cpu_model) != 0)
		caveat_add(diff, "the processors differ: %s and %s", before->machine.cpu_model,
			   after->machine.cpu_model);
	if (side_modes(&diff->sides[DIFF_BEFORE]) != side_modes(&diff->sides[DIFF_AFTER]))
		caveat_add(
			diff,
			"only one capture saw both user and kernel mode; record both with -e %.*s:u",
			(int)strcspn(event, ":"), event);
	if (diff->sides[DIFF_BEFORE].has_stacks != diff->sides[DIFF_AFTER].has_stacks)
		caveat_add(diff, "only one capture has stacks, so there are no totals");
	if (before->setup.start_ns == after->setup.start_ns &&
	    before->setup.start_unix_ns == after->setup.start_unix_ns &&
	    before->state.file_size == after->state.file_size && before->samples == after->samples)
		caveat_add(diff, "both captures seem to be the same recording");
}

static void runs_caveat_add(struct diff *diff)
{
	u32 most = MAX(diff->noises[DIFF_BEFORE].runs, diff->noises[DIFF_AFTER].runs);

	if (most > 1 && most < ADVISED_RUNS)
		caveat_add(
			diff,
			"so few runs say little about their spread, which can make the intervals wide; use --repeat %d or more",
			ADVISED_RUNS);
}

struct diff *diff_new(struct dataset *before, struct dataset *after,
		      const struct diff_options *options, GError **error)
{
	g_autoptr(Diff) diff = g_new0(struct diff, 1);

	diff->options = *options;
	diff->sides[DIFF_BEFORE] = (struct diff_side){ before, &diff->sides[DIFF_AFTER] };
	diff->sides[DIFF_AFTER] = (struct diff_side){ after, &diff->sides[DIFF_BEFORE] };
	diff->rows = g_array_new(FALSE, FALSE, sizeof(struct diff_row));
	diff->caveats = g_ptr_array_new_with_free_func(g_free);
	if (!events_match(diff->sides, error))
		return NULL;
	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++)
		side->profile = profile_new(side->data, LABEL_BIT(RUN) | LABEL_BIT(ORIGIN),
					    STACKS_OF_FRAMES);
	return g_steal_pointer(&diff);
}

bool diff_compare(struct diff *diff, GError **error)
{
	if (!side_finish(&diff->sides[DIFF_BEFORE], error) ||
	    !side_finish(&diff->sides[DIFF_AFTER], error))
		return false;
	diff->has_totals =
		diff->sides[DIFF_BEFORE].has_stacks && diff->sides[DIFF_AFTER].has_stacks;
	if (diff->options.measure == DIFF_TOTAL && !diff->has_totals)
		return fail(
			error,
			"totals need samples with stacks in both captures; record with -g, or leave out --sort total");
	frame_matches_init(&diff->matches, diff->sides, diff->options.by_module);
	array_for_each(struct matched_row, match, diff->matches.rows)
		g_array_append_vals(diff->rows, &(struct diff_row){ *match, diff->rows->len }, 1);
	diff->options.drift = noises_measure(diff->noises, diff->sides, diff->options.drift);
	for (int side = 0; side < DIFF_SIDES; side++)
		cells_add(diff, side);
	changes_estimate(diff);
	rows_sort(diff);
	differences_add(diff);
	side_caveats_add(diff, DIFF_BEFORE);
	side_caveats_add(diff, DIFF_AFTER);
	runs_caveat_add(diff);
	return true;
}

void diff_free(struct diff *diff)
{
	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++) {
		trust_deinit(&side->trust);
		g_clear_pointer(&side->profile, profile_free);
	}
	g_array_unref(diff->rows);
	g_ptr_array_unref(diff->caveats);
	frame_matches_deinit(&diff->matches);
	g_free(diff);
}

bool diff_is_regression(const struct diff *diff, const struct change *change, double growth)
{
	double gain = change_size(change) - change->load;

	return change->low > 0 && gain > growth * change->before &&
	       gain >= MIN(DIFF_LEAST_REGRESSION, growth) * diff->whole.change.before;
}
