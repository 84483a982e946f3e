// SPDX-License-Identifier: GPL-2.0-only
/* Puts together the page of "blip export --format html". */
#include "output/export/export.h"
#include "output/html/code.h"
#include "output/html/document.h"
#include "output/html/facts.h"
#include "output/html/source_files.h"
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
	g_auto(Interner) function_ids = {}, file_ids = {};

	array_for_each(struct frame, frame, frames->all) {
		struct code_site site = { function_intern(code, &function_ids, frames, frame) };
		struct name_key key = { frame->file, frame->module };

		if (frame->file && frame->line) {
			site.file = 1 + interner_add(&file_ids, &key, sizeof(key));
			site.line = frame->line;
		}
		g_array_append_val(code->sites, site);
	}
}

static void *html_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return sample_reservoir_new(data);
}

static void html_end(FILE *out, void *aggregator, const struct export_options *options)
{
	struct sample_reservoir *reservoir = aggregator;
	const struct dataset *data = reservoir->profile->data;
	u32 needs = reservoir->aggregator.needs;
	g_auto(Payload) payload;
	struct code code;

	payload_init(&payload);
	code_init(&code);
	recording_put(&payload, data);
	for (u32 event = 0; event < data->summary.events->len; event++)
		series_put(&payload, data, event, needs);
	if (needs & NEED_WAITS)
		waits_series_put(&payload, data);
	json_set_count(payload.root, "main_series", dataset_main_event(data));
	code_gather(&code, &data->frames);
	sources_put(&payload, &code, reservoir->profile, options->sources);
	code_put(&payload, &code, reservoir->profile);
	timeline_put(&payload, reservoir, &code.tree);
	document_write(out, &payload);
	sample_reservoir_free(reservoir);
	code_deinit(&code);
}

const struct exporter html_exporter = { "html", html_begin, html_end, GRAIN_SOURCE,
					EXPORTS_SOURCE };
