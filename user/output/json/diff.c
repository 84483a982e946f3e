// SPDX-License-Identifier: GPL-2.0-only
/* A comparison of two captures as JSON or CSV. */
#include <math.h>

#include "analyze/diff/diff.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static const char *const side_keys[] = { "before", "after" };
static const char *const samples_keys[] = { "samples_before", "samples_after" };

static const char *verdict_key(const struct change *change)
{
	if (!change_is_real(change))
		return "noise";
	return change->low > 0 ? "increase" : "decrease";
}

static void value_set(json_t *object, const struct diff_value *value)
{
	const struct change *change = &value->change;

	json_set_text(object, "verdict", verdict_key(change));
	json_set_flag(object, "significant", change_is_real(change));
	json_set_real(object, "before", change->before);
	json_set_real(object, "after", change->after);
	json_set_real(object, "change", change_size(change));
	json_set_real(object, "relative",
		      change->before > 0 ? change_size(change) / change->before : NAN);
	json_set_real(object, "low", change->low);
	json_set_real(object, "high", change->high);
	for (int side = 0; side < DIFF_SIDES; side++)
		json_set_count(object, samples_keys[side], value->amounts[side].tally.samples);
	json_set_real(object, "load", change->load);
}

static json_t *row_json(const struct diff *diff, const struct diff_row *row)
{
	json_t *object = json_object();

	json_set_text(object, "name", row->match.name);
	json_set_text(object, "module", row->match.modules[DIFF_AFTER]);
	json_set_text(object, "module_before", row->match.modules[DIFF_BEFORE]);
	json_set_flag(object, "inlined", row->match.inlined);
	value_set(object, &row->values[DIFF_SELF]);
	if (diff->has_totals)
		value_set(json_set_object(object, "total"), &row->values[DIFF_TOTAL]);
	return object;
}

static void side_set(json_t *object, const struct diff *diff, int side)
{
	const struct summary *summary = &diff->sides[side].data->summary;

	json_set_text(object, "path", side_capture(&diff->sides[side])->path);
	json_set_text(object, "target", side_capture(&diff->sides[side])->setup.target);
	summary_json_set(object, summary);
	json_set_text(object, "event", side_event(&diff->sides[side])->name);
	json_set_count(object, "runs", diff->noises[side].runs);
	json_set_real(object, "load", diff_load(diff, side));
	json_set_real(object, "drift", diff_drift(diff, side));
	trust_json_set(object, &diff->sides[side].trust, summary);
}

static json_t *head_json(const struct diff *diff)
{
	json_t *root = json_object();

	json_set_text(root, "by", diff->options.by_module ? "module" : "function");
	json_set_text(root, "unit",
		      event_is_time(side_event(&diff->sides[DIFF_BEFORE])) ? "ns" : "events");
	json_set_real(root, "confidence", diff->options.confidence);
	json_set_real(root, "drift", diff->options.drift);
	json_set_flag(root, "stacks", diff->has_totals);
	for (int side = 0; side < DIFF_SIDES; side++)
		side_set(json_set_object(root, side_keys[side]), diff, side);
	value_set(json_set_object(root, "whole"), &diff->whole);
	if (diff->has_kernel)
		value_set(json_set_object(root, "kernel"), &diff->kernel);
	json_add_texts(json_set_array(root, "caveats"), diff->caveats);
	json_set_count(root, "hidden_rows", diff->comparable_rows - diff->shown_rows);
	return root;
}

void diff_write_json(const struct printer *out, const struct diff *diff)
{
	json_t *head =
		out->format == FORMAT_CSV ? row_json(diff, &(struct diff_row){}) : head_json(diff);
	struct row_writer rows = rows_begin(out, head, "rows");

	for (u32 i = 0; i < diff->shown_rows; i++)
		rows_add(&rows, row_json(diff, diff_row(diff, i)));
	rows_end(&rows);
}
