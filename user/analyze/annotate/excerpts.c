// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/stages.h"

struct indexes {
	struct interner names;
	struct table excerpts; /* the values of both are one more than the index */
	struct table lines;
};

static u32 excerpt_find(struct annotation *annotation, struct indexes *indexes,
			const struct source_frame *frame, bool is_outermost)
{
	u64 key = (u64)interner_add_text(&indexes->names, frame->function) << 32 |
		  interner_add_text(&indexes->names, frame->file);
	u64 found = table_get(&indexes->excerpts, key);
	bool is_kernel = !annotation->module.file_id;

	if (!found) {
		struct excerpt excerpt = {
			.function = frame->function,
			.file = sources_get(
				annotation->options.sources,
				is_kernel ? annotation->vmlinux.path : annotation->module.path,
				annotation->module.file_id ?: &annotation->vmlinux.id, frame->file),
			.call = is_outermost ? NULL : frame + 1,
			.lines = g_array_new(FALSE, FALSE, sizeof(struct excerpt_line)),
		};

		found = g_array_append_val(annotation->excerpts, excerpt)->len;
		table_put(&indexes->excerpts, key, found);
	}
	if (is_outermost)
		g_array_index(annotation->excerpts, struct excerpt, found - 1).call = NULL;
	return (u32)(found - 1);
}

static void frame_add(struct annotation *annotation, struct indexes *indexes,
		      const struct step *step, u32 depth)
{
	const struct source_frame *frame = &step->frames[depth];
	u32 index = excerpt_find(annotation, indexes, frame, depth + 1 == step->frame_count);
	struct excerpt *excerpt = &g_array_index(annotation->excerpts, struct excerpt, index);
	u64 key = (u64)index << 32 | frame->line, found = table_get(&indexes->lines, key);
	struct excerpt_line *line;

	if (!found) {
		found = g_array_append_vals(excerpt->lines, &(struct excerpt_line){ frame->line },
					    1)
				->len;
		table_put(&indexes->lines, key, found);
	}
	line = &g_array_index(excerpt->lines, struct excerpt_line, found - 1);
	/* Inlined recursion passes one line many times. */
	if (excerpt->last_step != step)
		tally_add(&excerpt->all, step->heat.self);
	if (!depth) {
		heat_add(&line->heat, &step->heat);
		parts_add(line->parts, step->parts);
	} else if (line->last_step != step) {
		tally_add(&line->inlined, step->heat.self);
		tally_add(&line->heat.calls, step->heat.calls);
	}
	excerpt->last_step = line->last_step = step;
}

static int line_compare(const void *a, const void *b)
{
	return COMPARE(((const struct excerpt_line *)a)->number,
		       ((const struct excerpt_line *)b)->number);
}

static int excerpt_compare(const void *a, const void *b)
{
	const struct excerpt *left = a, *right = b;

	return COMPARE(!right->call, !left->call) ?: tally_compare(right->all, left->all);
}

void excerpts_build(struct annotation *annotation)
{
	struct indexes indexes = {};

	interner_init(&indexes.names);
	array_for_each(struct piece, piece, annotation->pieces) {
		array_for_each(struct step, step, piece->steps) {
			for (u32 depth = 0; depth < step->frame_count; depth++)
				if (step->frames[depth].file)
					frame_add(annotation, &indexes, step, depth);
			if (step->frame_count && !step->frames[0].file)
				tally_add(&annotation->lineless, step->heat.self);
		}
	}
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		g_array_sort(excerpt->lines, line_compare);
	g_array_sort(annotation->excerpts, excerpt_compare);
	interner_deinit(&indexes.names);
	table_deinit(&indexes.excerpts);
	table_deinit(&indexes.lines);
}

void excerpt_clear(void *excerpt)
{
	g_array_unref(((struct excerpt *)excerpt)->lines);
}
