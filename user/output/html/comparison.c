// SPDX-License-Identifier: GPL-2.0-only
#include "output/diff.h"
#include "output/html/code.h"
#include "output/html/document.h"
#include "output/html/facts.h"

/* A frame of the page is a row of the comparison; the one after the last stands for a cut. */
static void code_gather(struct code *code, const struct diff *diff)
{
	struct code_function truncated = {
		frame_get(&diff->sides->scan->frames, FRAME_TRUNCATED)->function, ""
	};

	array_for_each(struct diff_row, row, diff->rows) {
		struct code_function function = {
			.name = row->name,
			.module = row->modules[DIFF_AFTER] ?: row->modules[DIFF_BEFORE],
			.inlined = row->inlined,
		};

		g_array_append_val(code->functions, function);
	}
	g_array_append_val(code->functions, truncated);
	for (struct code_site site = {}; site.function < code->functions->len; site.function++)
		g_array_append_val(code->sites, site);
}

static void side_merge(struct stacks *merged, GArray *cells, const struct diff *diff, int side)
{
	const struct profile *profile = diff->sides[side].profile;
	g_autofree u32 *ids = g_new0(u32, profile->stacks.nodes->len);

	for (u32 id = STACK_EMPTY + 1; id < profile->stacks.nodes->len; id++) {
		struct stack_node node = stacks_node(&profile->stacks, id);
		u32 row = MIN(diff_row_of(diff, side, node.frame), diff->rows->len);
		u32 caller = ids[node.parent];
		bool is_within = diff->options.by_module && caller != STACK_EMPTY &&
				 stacks_node(merged, caller).frame == row;

		ids[id] = is_within ? caller : stacks_child(merged, caller, row);
	}
	array_for_each(struct cell, cell, profile->cells) {
		struct outline_cell merged_cell = { side, ids[cell->stack], cell->tally };

		/* Callers that only one side has would look like changes. */
		if (!diff->has_totals)
			merged_cell.stack = stacks_child(
				merged, STACK_EMPTY, stacks_node(merged, merged_cell.stack).frame);
		g_array_append_val(cells, merged_cell);
	}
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

static void changes_put(json_t *object, const struct diff *diff)
{
	json_t *self = json_set_array(object, "self"), *total = json_set_array(object, "total");
	struct page page = items_open(object, "items");

	diff_subject_print(&page, diff);
	page = items_open(object, "method");
	diff_method_print(&page, diff);
	json_set_flag(object, "has_totals", diff->has_totals);
	json_set_flag(object, "by_total", diff->options.measure == DIFF_TOTAL);
	json_set_flag(object, "by_module", diff->options.by_module);
	json_object_set_new(object, "whole", change_json(&diff->whole.change));
	for (u32 i = 0; i < diff->comparable_rows; i++) {
		const struct diff_figure *figures = diff_row(diff, i)->figures;

		json_array_append_new(self, change_json(&figures[DIFF_SELF].change));
		json_array_append_new(total, change_json(&figures[DIFF_TOTAL].change));
	}
}

void diff_write_html(const struct page *page, const struct diff *diff)
{
	g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(struct outline_cell));
	struct outline outline;
	g_auto(Payload) payload;
	struct stacks stacks;
	struct code code;

	payload_init(&payload);
	code_init(&code);
	stacks_init(&stacks);
	for (int side = 0; side < DIFF_SIDES; side++) {
		const struct scan *scan = diff->sides[side].scan;

		recording_put(&payload, scan);
		json_set_real(series_put(&payload, scan, diff->sides[side].event), "scale",
			      1.0 / diff->surveys[side].runs);
		side_merge(&stacks, cells, diff, side);
	}
	json_set_count(payload.root, "main_series", DIFF_AFTER);
	changes_put(json_set_object(payload.root, "comparison"), diff);
	code_gather(&code, diff);
	code_put(&payload, &code, &stacks, cells, &outline);
	document_write(page->out, &payload);

	outline_deinit(&outline);
	stacks_deinit(&stacks);
	code_deinit(&code);
}
