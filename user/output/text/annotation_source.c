// SPDX-License-Identifier: GPL-2.0-only
#include "output/text/figure.h"
#include "output/text/heat_sheet.h"

#define CONTEXT_LINES 2
/* A shorter stretch of lines is shown rather than folded. */
#define LEAST_FOLD 6

static void parts_cell_add(struct heat_sheet *sheet, const struct excerpt_line *line)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (enum frame_part part = PART_PROLOGUE; part < PART_COUNT; part++) {
		if (!line->parts[part].samples)
			continue;
		g_string_append_printf(text, "%s%s", text->len ? ", " : "", frame_part_names[part]);
		if (line->parts[part].samples < line->heat.self.samples)
			g_string_append_printf(
				text, " %s",
				figure_share(sheet_share(sheet, line->parts[part])).text);
	}
	grid_cell(&sheet->grid, "Of that", COLUMN_NUMBER, INK_CYAN, text->str);
}

/* A @line without a number stands for those that are left out. */
static void line_add(struct heat_sheet *sheet, const struct excerpt *excerpt,
		     const struct excerpt_line *line)
{
	g_autofree char *text = source_line_spell(excerpt->file, line->number);
	g_autofree char *number = g_strdup_printf("%u", line->number);

	sheet_heat_add(sheet, &line->heat, INK_PLAIN);
	if (sheet->has_inlined)
		sheet_share_add(sheet, "Inlined", sheet_share(sheet, line->inlined), INK_PLAIN);
	if (sheet->has_parts)
		parts_cell_add(sheet, line);
	grid_cell(&sheet->grid, "Line", COLUMN_NUMBER, INK_DIM,
		  line->number ? number : page_dots(sheet->page));
	grid_cell(&sheet->grid, excerpt->file->lines->len ? "Source" : "", COLUMN_TEXT, INK_PLAIN,
		  text);
	grid_end_row(&sheet->grid);
}

/* @next moves along the lines that have code. */
static void lines_add(struct heat_sheet *sheet, const struct excerpt *excerpt, u32 *next, u64 first,
		      u64 last)
{
	const struct excerpt_line *lines = (void *)excerpt->lines->data;

	for (u64 number = first; number <= last; number++) {
		while (*next < excerpt->lines->len && lines[*next].number < number)
			++*next;
		if (*next < excerpt->lines->len && lines[*next].number == number)
			line_add(sheet, excerpt, &lines[*next]);
		else if (source_line(excerpt->file, (u32)number))
			line_add(sheet, excerpt, &(struct excerpt_line){ (u32)number });
	}
}

static void excerpt_fill(struct heat_sheet *sheet, const struct excerpt *excerpt)
{
	u32 context = excerpt->file->lines->len ? CONTEXT_LINES : 0, next = 0;
	u64 done = 0;

	array_for_each(struct excerpt_line, line, excerpt->lines) {
		u64 first = line->number - MIN(context, line->number - 1);
		u64 last = MIN((u64)line->number + context, UINT32_MAX);
		bool is_last = line == &g_array_index(excerpt->lines, struct excerpt_line,
						      excerpt->lines->len - 1);

		if (!sheet_shows(sheet, &line->heat, line->inlined))
			continue;
		if (done && context && first < done + LEAST_FOLD)
			first = done + 1;
		else if (done && context)
			line_add(sheet, excerpt, &(struct excerpt_line){});
		done = is_last ? line->number : last;
		lines_add(sheet, excerpt, &next, first, done);
	}
}

static void excerpt_title_print(const struct heat_sheet *sheet, const struct excerpt *excerpt,
				GHashTable *met_files)
{
	g_autofree char *call = excerpt->call ? frame_place_describe(excerpt->call) : NULL;
	const struct source_file *file = excerpt->file;

	fputc('\n', sheet->page->out);
	if (call)
		page_item(sheet->page, INK_BOLD, "Inlined", "%s, %s, into %s at %s",
			  excerpt->function, figure_share(sheet_share(sheet, excerpt->all)).text,
			  excerpt->call->function, call);
	page_item(sheet->page, call ? INK_PLAIN : INK_BOLD, call ? "" : "Source", "%s",
		  file->found_path ?: file->path);
	if (g_hash_table_add(met_files, (void *)file) ? file->state > SOURCE_PLAUSIBLE :
							source_is_suspect(file))
		page_item(sheet->page, source_is_suspect(file) ? INK_RED : INK_YELLOW,
			  source_is_suspect(file) ? "Mismatch" : "No text", "the file %s",
			  source_state_text(file->state)->text);
}

void excerpts_print(const struct page *page, const struct annotation *annotation, double min_share)
{
	g_autoptr(GHashTable) met_files = g_hash_table_new(NULL, NULL);

	array_for_each(struct excerpt, excerpt, annotation->excerpts) {
		struct heat_sheet sheet = { page, annotation, min_share };
		bool has_samples = !excerpt->call;

		array_for_each(struct excerpt_line, line, excerpt->lines) {
			sheet.has_inlined |= line->inlined.samples > 0;
			sheet.has_parts |= line->parts[PART_BODY].samples < line->heat.self.samples;
			has_samples |= line->heat.cause.samples || line->heat.calls.samples;
		}
		grid_init(&sheet.grid);
		if (has_samples || excerpt->all.samples)
			excerpt_fill(&sheet, excerpt);
		if (sheet.grid.row_count)
			excerpt_title_print(&sheet, excerpt, met_files);
		grid_print(&sheet.grid, page);
		grid_deinit(&sheet.grid);
	}
}
