// SPDX-License-Identifier: GPL-2.0-only
/* Puts together the page of "blip diff --format html". */
#include "analyze/diff/paths.h"
#include "output/html/code.h"
#include "output/html/document.h"
#include "output/html/facts.h"
#include "output/text/diff.h"
#include "output/writers.h"

/* Adds a function and a site for each row and for a cut: the frames of the merged profile. */
static void code_gather(struct code *code, const struct diff *diff)
{
	struct code_function truncated = {
		frame_get(&diff->sides->data->frames, FRAME_TRUNCATED)->function, ""
	};

	array_for_each(struct diff_row, row, diff->rows) {
		struct code_function function = {
			.name = row->match.name,
			.module = row->match.modules[DIFF_AFTER] ?: row->match.modules[DIFF_BEFORE],
			.inlined = row->match.inlined,
		};

		g_array_append_val(code->functions, function);
	}
	g_array_append_val(code->functions, truncated);
	for (struct code_site site = {}; site.function < code->functions->len; site.function++)
		g_array_append_val(code->sites, site);
}

static void paths_put(json_t *array, const struct diff *diff, const struct profile *merged,
		      bool from_leaves)
{
	g_autoptr(GArray) changes = diff_paths_judge(diff, merged, from_leaves);

	array_for_each(struct path_change, change, changes)
		json_array_append_new(
			array, json_pack("[iii]", change->parent, change->frame, change->sign));
}

static json_t *change_json(const struct change *change)
{
	json_t *object = json_object();

	json_set_real(object, "before", change->before);
	json_set_real(object, "after", change->after);
	json_set_real(object, "low", change->low);
	json_set_real(object, "high", change->high);
	return object;
}

static void changes_put(json_t *object, const struct diff *diff, const struct profile *merged)
{
	json_t *self = json_set_array(object, "self"), *total = json_set_array(object, "total");
	struct printer out = items_open(object, "items");

	diff_subject_print(&out, diff);
	out = items_open(object, "method");
	diff_method_print(&out, diff);
	json_set_flag(object, "has_totals", diff->has_totals);
	json_set_flag(object, "by_total", diff->options.measure == DIFF_TOTAL);
	json_set_flag(object, "by_module", diff->options.by_module);
	paths_put(json_set_array(object, "paths"), diff, merged, false);
	paths_put(json_set_array(object, "inverted_paths"), diff, merged, true);
	json_object_set_new(object, "whole", change_json(&diff->whole.change));
	for (u32 i = 0; i < diff->comparable_rows; i++) {
		const struct diff_value *values = diff_row(diff, i)->values;

		json_array_append_new(self, change_json(&values[DIFF_SELF].change));
		json_array_append_new(total, change_json(&values[DIFF_TOTAL].change));
	}
}

void diff_write_html(const struct printer *out, const struct diff *diff)
{
	g_autoptr(Profile) merged = diff_profiles_merge(diff);
	g_auto(Payload) payload;
	struct code code;

	payload_init(&payload);
	code_init(&code);
	for (int side = 0; side < DIFF_SIDES; side++) {
		const struct dataset *data = diff->sides[side].data;

		recording_put(&payload, data);
		json_set_real(series_put(&payload, data, diff->sides[side].event, NEED_SAMPLES),
			      "scale", 1.0 / diff->noises[side].runs);
	}
	json_set_count(payload.root, "main_series", DIFF_AFTER);
	changes_put(json_set_object(payload.root, "comparison"), diff, merged);
	code_gather(&code, diff);
	code_put(&payload, &code, merged);
	document_write(out->file, &payload);
	code_deinit(&code);
}
