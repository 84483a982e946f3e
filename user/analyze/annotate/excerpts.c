// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/excerpts.h"

struct builder {
	const struct function_code *code;
	struct sources *sources;
	GArray *excerpts;
	struct interner names;
	struct table excerpt_ids; /* this and @line_ids hold 1 + an index */
	struct table line_ids;
};

static u32 excerpt_find(struct builder *builder, const struct source_frame *frame,
			bool is_outermost)
{
	u64 key = (u64)interner_add_text(&builder->names, frame->function) << 32 |
		  interner_add_text(&builder->names, frame->file);
	u64 found = table_get(&builder->excerpt_ids, key);
	const struct function_code *code = builder->code;
	bool is_kernel = !code->module.file_id && !code->module.is_runtime;
	struct file_id id = is_kernel ? code->vmlinux.id : module_source_id(&code->module);

	if (!found) {
		struct excerpt excerpt = {
			.function = frame->function,
			.file = sources_get(builder->sources,
					    is_kernel ? code->vmlinux.path : code->module.path, &id,
					    frame->file),
			.call = is_outermost ? NULL : frame + 1,
			.lines = g_array_new(FALSE, FALSE, sizeof(struct excerpt_line)),
		};

		found = g_array_append_val(builder->excerpts, excerpt)->len;
		table_put(&builder->excerpt_ids, key, found);
	}
	if (is_outermost)
		g_array_index(builder->excerpts, struct excerpt, found - 1).call = NULL;
	return (u32)(found - 1);
}

static void frame_add(struct builder *builder, const struct insn *insn, u32 depth)
{
	const struct source_frame *frame = &insn->frames[depth];
	u32 index = excerpt_find(builder, frame, depth + 1 == insn->frame_count);
	struct excerpt *excerpt = &g_array_index(builder->excerpts, struct excerpt, index);
	u32 line_index =
		array_intern(excerpt->lines, &builder->line_ids, (u64)index << 32 | frame->line,
			     &(struct excerpt_line){ frame->line });
	struct excerpt_line *line = &g_array_index(excerpt->lines, struct excerpt_line, line_index);

	/* Inlined recursion passes one line many times, but an instruction counts once. */
	if (excerpt->last_insn != insn)
		tally_add(&excerpt->all, insn->cost.self);
	if (!depth) {
		cost_add(&line->cost, &insn->cost);
	} else if (line->last_insn != insn) {
		tally_add(&line->inlined, insn->cost.self);
		tally_add(&line->cost.calls, insn->cost.calls);
	}
	excerpt->last_insn = line->last_insn = insn;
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

static void excerpt_clear(void *excerpt)
{
	g_array_unref(((struct excerpt *)excerpt)->lines);
}

GArray *excerpts_new(const struct function_code *code, struct sources *sources)
{
	struct builder builder = { code, sources,
				   g_array_new(FALSE, FALSE, sizeof(struct excerpt)) };

	g_array_set_clear_func(builder.excerpts, excerpt_clear);
	array_for_each(struct code_range, range, code->ranges)
		array_for_each(struct insn, insn, range->insns)
			for (u32 depth = 0; depth < insn->frame_count; depth++)
				if (insn->frames[depth].file)
					frame_add(&builder, insn, depth);
	array_for_each(struct excerpt, excerpt, builder.excerpts)
		g_array_sort(excerpt->lines, line_compare);
	g_array_sort(builder.excerpts, excerpt_compare);
	interner_deinit(&builder.names);
	table_deinit(&builder.excerpt_ids);
	table_deinit(&builder.line_ids);
	return builder.excerpts;
}
