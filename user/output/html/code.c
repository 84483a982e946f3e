// SPDX-License-Identifier: GPL-2.0-only
#include "output/html/code.h"

enum function_flag {
	FUNCTION_INLINED = 1 << 0,
	FUNCTION_UNNAMED = 1 << 1,
};

void code_init(struct code *code)
{
	code->tree = (struct pruned_tree){};
	code->functions = g_array_new(FALSE, FALSE, sizeof(struct code_function));
	code->sites = g_array_new(FALSE, FALSE, sizeof(struct code_site));
}

void code_deinit(struct code *code)
{
	g_array_unref(code->functions);
	g_array_unref(code->sites);
	pruned_tree_deinit(&code->tree);
}

static u32 rare_site_add(struct code *code)
{
	struct code_function function = { .name = "[rare callers]", .module = "" };
	struct code_site site = { g_array_append_val(code->functions, function)->len - 1 };

	return g_array_append_val(code->sites, site)->len - 1;
}

static void functions_put(struct payload *payload, const GArray *functions)
{
	json_t *object = json_set_object(payload->root, "functions");
	json_t *names = json_set_array(object, "names");
	json_t *modules = json_set_array(payload->root, "modules");
	const struct code_function *all = (void *)functions->data;
	g_auto(Interner) module_ids = {};

	array_for_each(struct code_function, function, functions) {
		if (interner_add_text(&module_ids, function->module) == json_array_size(modules))
			json_array_append_new(modules, json_name(function->module));
		json_array_append_new(names, json_name(function->name));
	}
	PAYLOAD_COLUMN(payload, object, "module", functions->len,
		       interner_add_text(&module_ids, all[i].module));
	PAYLOAD_COLUMN(payload, object, "flags", functions->len,
		       all[i].inlined * FUNCTION_INLINED | all[i].unnamed * FUNCTION_UNNAMED);
}

static void sites_put(struct payload *payload, const GArray *sites)
{
	json_t *object = json_set_object(payload->root, "sites");
	const struct code_site *all = (void *)sites->data;

	PAYLOAD_COLUMN(payload, object, "function", sites->len, all[i].function);
	PAYLOAD_COLUMN(payload, object, "file", sites->len, all[i].file);
	PAYLOAD_COLUMN(payload, object, "line", sites->len, all[i].line);
}

static void tree_put(struct payload *payload, const struct pruned_tree *tree, u32 rare_site)
{
	json_t *object = json_set_object(payload->root, "tree");

	json_set_real(object, "least_share", tree->least_share);
	PAYLOAD_COLUMN(payload, object, "depth", tree->node_count, tree->nodes[i].depth);
	PAYLOAD_COLUMN(payload, object, "site", tree->node_count,
		       tree->nodes[i].frame == FRAME_RARE ? rare_site : tree->nodes[i].frame);
}

static void tallies_put(struct payload *payload, json_t *object, const struct tally *tallies,
			u32 count)
{
	PAYLOAD_COLUMN(payload, object, "samples", count, tallies[i].samples);
	PAYLOAD_COLUMN(payload, object, "weight", count, tallies[i].weight);
}

static void node_totals_put(struct payload *payload, json_t *object, u32 series,
			    const struct profile *profile, const struct pruned_tree *tree)
{
	g_autofree struct tally *tallies = g_new0(struct tally, tree->node_count);

	array_for_each(struct cell, cell, profile->cells)
		if (cell_label(profile, cell, LABEL_EVENT) == series)
			tally_add(&tallies[tree->stack_nodes[cell->stack]], cell->tally);
	tallies_put(payload, json_set_object(object, "totals"), tallies, tree->node_count);
}

/* Puts each function's total with callees, which the page could not work out from a pruned tree. */
static void function_totals_put(struct payload *payload, json_t *object, u32 series,
				const struct code *code, const struct profile *profile)
{
	const struct stacks *stacks = &profile->stacks;
	g_autofree struct tally *tallies = g_new0(struct tally, code->functions->len);
	g_autofree const void **counted = g_new0(const void *, code->functions->len);

	array_for_each(struct cell, cell, profile->cells) {
		if (cell_label(profile, cell, LABEL_EVENT) != series)
			continue;
		for (u32 id = cell->stack; id != STACK_EMPTY; id = stacks_node(stacks, id).parent) {
			u32 frame = stacks_node(stacks, id).frame;
			u32 function = g_array_index(code->sites, struct code_site, frame).function;

			if (counted[function] != cell)
				tally_add(&tallies[function], cell->tally);
			counted[function] = cell;
		}
	}
	tallies_put(payload, json_set_object(object, "function_totals"), tallies,
		    code->functions->len);
}

void code_put(struct payload *payload, struct code *code, const struct profile *profile)
{
	struct pruned_tree *tree = &code->tree;
	json_t *series = json_object_get(payload->root, "series");

	pruned_tree_init(tree, profile, (u32)json_array_size(series));
	tree_put(payload, tree, rare_site_add(code));
	functions_put(payload, code->functions);
	sites_put(payload, code->sites);
	for (u32 i = 0; i < json_array_size(series); i++) {
		json_t *object = json_array_get(series, i);

		node_totals_put(payload, object, i, profile, tree);
		if (tree->least_share > 0)
			function_totals_put(payload, object, i, code, profile);
	}
}
