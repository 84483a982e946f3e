// SPDX-License-Identifier: GPL-2.0-only
#include "output/export/export.h"
#include "output/html/code.h"
#include "output/html/document.h"
#include "output/html/facts.h"
#include "output/html/sources.h"
#include "output/html/timeline.h"

/* The resolver interns its strings, so their addresses identify them. */
struct name_key {
	const char *name;
	u64 module;
};

static u32 function_intern(struct code *code, struct interner *ids, const struct frames *frames,
			   const struct frame *frame)
{
	struct name_key key = { frame->function, frame->module };
	u32 id = interner_add(ids, &key, sizeof(key));
	struct code_function function = {
		.name = frame->function,
		.module = module_get(frames, frame->module)->name,
		.inlined = true,
		.unnamed = frame->unnamed,
	};

	if (id == code->functions->len)
		g_array_append_val(code->functions, function);
	g_array_index(code->functions, struct code_function, id).inlined &= frame->inlined;
	return id;
}

static void code_gather(struct code *code, const struct frames *frames)
{
	struct interner function_ids, file_ids;

	interner_init(&function_ids);
	interner_init(&file_ids);
	array_for_each(struct frame, frame, frames->all) {
		struct code_site site = { function_intern(code, &function_ids, frames, frame) };
		struct name_key key = { frame->file, frame->module };

		if (frame->file && frame->line) {
			site.file = 1 + interner_add(&file_ids, &key, sizeof(key));
			site.line = frame->line;
		}
		g_array_append_val(code->sites, site);
	}
	interner_deinit(&function_ids);
	interner_deinit(&file_ids);
}

void html_write(FILE *out, struct scan *scan, const struct export_options *options)
{
	struct sample_reservoir reservoir;
	struct pruned_tree tree;
	g_auto(Payload) payload;
	struct code code;

	payload_init(&payload);
	code_init(&code);
	sample_reservoir_init(&reservoir, scan);

	recording_put(&payload, scan);
	for (u32 event = 0; event < scan->summary.events->len; event++)
		series_put(&payload, scan, event);
	if (reservoir.series_count > scan->summary.events->len)
		waits_series_put(&payload, scan);
	json_set_count(payload.root, "main_series", scan_main_event(scan));
	code_gather(&code, &scan->frames);
	sources_put(&payload, &code, &scan->frames, &reservoir, options->sources);
	code_put(&payload, &code, &reservoir.stacks, reservoir.cells, &tree);
	timeline_put(&payload, scan, &reservoir, &tree);
	document_write(out, &payload);

	pruned_tree_deinit(&tree);
	sample_reservoir_deinit(&reservoir);
	code_deinit(&code);
}
