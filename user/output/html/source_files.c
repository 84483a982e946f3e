// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/html/source_files.h"

#define CONTEXT_LINES 12
#define MAX_LINE_BYTES 400
/* The most source text in a page. The files with the most samples get theirs first. */
#define TEXT_BUDGET (4 * MIB)
#define TAB_WIDTH 8

struct file {
	json_t *object;
	const struct frame *frame; /* any frame in this file */
	GArray *lines;
	u64 samples;
};

static json_t *line_json(const char *text)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (; *text && line->len < MAX_LINE_BYTES; text++)
		if (*text == '\t')
			g_string_append_len(line, "        ", TAB_WIDTH - line->len % TAB_WIDTH);
		else
			g_string_append_c(line, *text);
	if (*text)
		g_string_append(line, "…");
	return json_name(line->str);
}

static int line_compare(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

/* Puts the text around a file's sampled lines. Returns false if the budget ran out. */
static bool excerpts_put(struct file *file, const struct source_file *source, u64 *spent)
{
	json_t *excerpts = json_set_array(file->object, "excerpts"), *lines = NULL;
	u64 last = 0;

	g_array_sort(file->lines, line_compare);
	array_for_each(u32, hot, file->lines) {
		u64 end = MIN((u64)*hot + CONTEXT_LINES, source->lines->len);

		for (u64 line = MAX(last + 1, *hot - MIN(*hot, CONTEXT_LINES)); line <= end;
		     line++) {
			json_t *text;

			if (*spent >= TEXT_BUDGET)
				return false;
			if (!lines || line != last + 1) {
				json_t *excerpt = json_add_object(excerpts);

				json_set_count(excerpt, "line", line);
				lines = json_set_array(excerpt, "lines");
			}
			text = line_json(source_line(source, (u32)line));
			*spent += json_string_length(text) + 1;
			json_array_append_new(lines, text);
			last = line;
		}
	}
	return true;
}

/* Puts the text of @file. Returns a warning for the page to show, or NULL. */
static char *text_put(struct file *file, const struct frames *frames, struct sources *sources,
		      u64 *spent)
{
	const struct module *module = module_get(frames, file->frame->module);
	struct file_id id = module_source_id(module);
	const struct source_file *source;

	if (!sources)
		return g_strdup("The text was left out with --no-source.");
	source = sources_get(sources, module->path, &id, file->frame->file);
	if (!excerpts_put(file, source, spent))
		return g_strdup("The page has no room for more text; blip annotate shows it.");
	if (source->state < SOURCE_NEWER)
		return NULL;
	/* Stays vague, lest the page tell the capture's sender which files exist here. */
	if (source->state >= SOURCE_MISSING && sources_foreign_capture(sources))
		return g_strdup(
			"The file was not found, or was left out as the capture may have been made elsewhere; say where it is with --source-map OLD=NEW.");
	return g_strdup_printf("The file %s.", source_state_text(source->state)->text);
}

/* For each frame, its samples with callees. A recursive frame counts a sample several times. */
static u64 *frame_samples(const struct profile *profile)
{
	const struct stacks *stacks = &profile->stacks;
	u64 *samples = g_new0(u64, profile->data->frames.all->len);

	array_for_each(struct cell, cell, profile->cells)
		for (u32 id = cell->stack; id != STACK_EMPTY; id = stacks_node(stacks, id).parent)
			samples[stacks_node(stacks, id).frame] += cell->tally.samples;
	return samples;
}

void sources_put(struct payload *payload, const struct code *code, const struct profile *profile,
		 struct sources *sources)
{
	const struct frames *frames = &profile->data->frames;
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct file));
	g_autofree u64 *samples = frame_samples(profile);
	json_t *array = json_set_array(payload->root, "files");
	u64 spent = 0;

	json_set_count(payload->root, "source_context", CONTEXT_LINES);
	for (u32 id = 0; id < frames->all->len; id++) {
		struct code_site site = g_array_index(code->sites, struct code_site, id);
		struct file *file;

		if (site.file > files->len) {
			struct file first = { json_add_object(array), frame_get(frames, id),
					      g_array_new(FALSE, FALSE, sizeof(u32)) };

			json_set_name(first.object, "path", first.frame->file);
			g_array_append_val(files, first);
		}
		if (!site.file || !samples[id])
			continue;
		file = &g_array_index(files, struct file, site.file - 1);
		g_array_append_val(file->lines, site.line);
		file->samples += samples[id];
	}
	array_sort_by(files, struct file, samples, most_first);
	array_for_each(struct file, file, files) {
		g_autofree char *warning =
			file->samples ? text_put(file, frames, sources, &spent) : NULL;

		json_set_text(file->object, "warning", warning);
		g_array_unref(file->lines);
	}
}
