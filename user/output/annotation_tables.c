// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/annotation_tables.h"
#include "output/figure.h"
#include "output/grid.h"

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02
#define CONTEXT_LINES 2
/* A shorter stretch of lines is shown rather than folded. */
#define LEAST_FOLD 6
#define LONGEST_LINE 400
#define TAB_WIDTH 4
#define WIDE_PAGE 100

static const char *const part_names[] = { "", "prologue", "epilogue" };

struct sheet {
	const struct page *page;
	const struct annotation *annotation;
	double min_share;
	struct grid grid;
	bool has_inlined;
	bool has_parts;
};

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *frame_place_describe(const struct source_frame *frame)
{
	return frame->file ? g_strdup_printf("%s:%u", base_name(frame->file), frame->line) :
			     g_strdup("no line");
}

/* With spaces for tabs. The grid deals with all other control characters. */
static char *line_text(const struct source_file *file, u32 number)
{
	const char *at = source_line(file, number) ?: "";
	GString *text = g_string_new(NULL);

	for (; *at && text->len < LONGEST_LINE; at++)
		if (*at == '\t')
			g_string_append_printf(text, "%*s",
					       (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
		else
			g_string_append_c(text, *at);
	return g_strchomp(g_string_free(g_string_append(text, *at ? "..." : ""), FALSE));
}

static const char *dots(const struct page *page)
{
	return page->has_unicode ? "…" : "...";
}

static double own_share(const struct sheet *sheet, struct tally part)
{
	return tally_share(part, sheet->annotation->heat.self);
}

/* Inlined code can cause more samples than land in it. */
static double cause_share(const struct sheet *sheet, struct tally part)
{
	const struct heat *all = &sheet->annotation->heat;

	return tally_share(part, tally_compare(all->cause, all->self) > 0 ? all->cause : all->self);
}

static bool heat_is_shown(const struct sheet *sheet, const struct heat *heat, struct tally inlined)
{
	const struct heat *all = &sheet->annotation->heat;
	struct tally landed = heat->self, whole = all->self;

	tally_add(&landed, inlined);
	tally_add(&whole, all->calls);
	return MAX(own_share(sheet, landed), cause_share(sheet, heat->cause)) >= sheet->min_share ||
	       tally_share(heat->calls, whole) >= sheet->min_share;
}

static void share_add(struct sheet *sheet, const char *title, double share, enum ink ink)
{
	if (ink == INK_PLAIN && share >= WARM_SHARE)
		ink = share >= HOT_SHARE ? INK_RED : INK_YELLOW;
	grid_cell(&sheet->grid, title, COLUMN_NUMBER, ink,
		  share > 0 ? figure_share(share).text : "");
}

static void heat_cells_add(struct sheet *sheet, const struct heat *heat, enum ink ink)
{
	const struct annotation *annotation = sheet->annotation;
	u32 width = sheet->page->width;

	if (!width || width >= WIDE_PAGE)
		grid_cell(&sheet->grid, "Samples", COLUMN_NUMBER, ink,
			  heat->self.samples ? figure_count(heat->self.samples).text : "");
	share_add(sheet, "Self", own_share(sheet, heat->self), ink);
	if (!annotation_is_exact(annotation) && annotation->heat.cause.samples)
		share_add(sheet, "Cause", cause_share(sheet, heat->cause), ink);
	if (annotation_has_calls(annotation))
		grid_cell(&sheet->grid, "Calls", COLUMN_NUMBER, ink,
			  heat->calls.samples ?
				  figure_weight(annotation_event(annotation), heat->calls.weight)
					  .text :
				  "");
}

static void parts_cell_add(struct sheet *sheet, const struct excerpt_line *line)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (enum frame_part part = PART_PROLOGUE; part < PART_COUNT; part++) {
		if (!line->parts[part].samples)
			continue;
		g_string_append_printf(text, "%s%s", text->len ? ", " : "", part_names[part]);
		if (line->parts[part].samples < line->heat.self.samples)
			g_string_append_printf(
				text, " %s",
				figure_share(own_share(sheet, line->parts[part])).text);
	}
	grid_cell(&sheet->grid, "Of that", COLUMN_NUMBER, INK_CYAN, text->str);
}

/* A @line without a number stands for those that are left out. */
static void line_add(struct sheet *sheet, const struct excerpt *excerpt,
		     const struct excerpt_line *line)
{
	g_autofree char *text = line_text(excerpt->file, line->number);
	g_autofree char *number = g_strdup_printf("%u", line->number);

	heat_cells_add(sheet, &line->heat, INK_PLAIN);
	if (sheet->has_inlined)
		share_add(sheet, "Inlined", own_share(sheet, line->inlined), INK_PLAIN);
	if (sheet->has_parts)
		parts_cell_add(sheet, line);
	grid_cell(&sheet->grid, "Line", COLUMN_NUMBER, INK_DIM,
		  line->number ? number : dots(sheet->page));
	grid_cell(&sheet->grid, excerpt->file->lines->len ? "Source" : "", COLUMN_TEXT, INK_PLAIN,
		  text);
	grid_end_row(&sheet->grid);
}

/* @next moves along the lines that have code. */
static void lines_add(struct sheet *sheet, const struct excerpt *excerpt, u32 *next, u64 first,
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

static void excerpt_fill(struct sheet *sheet, const struct excerpt *excerpt)
{
	u32 context = excerpt->file->lines->len ? CONTEXT_LINES : 0, next = 0;
	u64 done = 0;

	array_for_each(struct excerpt_line, line, excerpt->lines) {
		u64 first = line->number - MIN(context, line->number - 1);
		u64 last = MIN((u64)line->number + context, UINT32_MAX);
		bool is_last = line == &g_array_index(excerpt->lines, struct excerpt_line,
						      excerpt->lines->len - 1);

		if (!heat_is_shown(sheet, &line->heat, line->inlined))
			continue;
		if (done && context && first < done + LEAST_FOLD)
			first = done + 1;
		else if (done && context)
			line_add(sheet, excerpt, &(struct excerpt_line){});
		done = is_last ? line->number : last;
		lines_add(sheet, excerpt, &next, first, done);
	}
}

static void excerpt_title_print(const struct sheet *sheet, const struct excerpt *excerpt)
{
	g_autofree char *call = excerpt->call ? frame_place_describe(excerpt->call) : NULL;
	const struct source_file *file = excerpt->file;

	fputc('\n', sheet->page->out);
	if (call)
		page_item(sheet->page, INK_BOLD, "Inlined", "%s, %s, into %s at %s",
			  excerpt->function, figure_share(own_share(sheet, excerpt->all)).text,
			  excerpt->call->function, call);
	page_item(sheet->page, call ? INK_PLAIN : INK_BOLD, call ? "" : "Source", "%s",
		  file->found_path ?: file->path);
	if (file->state > SOURCE_PLAUSIBLE)
		page_item(sheet->page, source_is_suspect(file) ? INK_RED : INK_YELLOW,
			  source_is_suspect(file) ? "Mismatch" : "No text", "the file %s",
			  source_state_text(file->state)->text);
}

void excerpts_print(const struct page *page, const struct annotation *annotation, double min_share)
{
	array_for_each(struct excerpt, excerpt, annotation->excerpts) {
		struct sheet sheet = { page, annotation, min_share };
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
			excerpt_title_print(&sheet, excerpt);
		grid_print(&sheet.grid, page);
		grid_deinit(&sheet.grid);
	}
}

static char *instruction_describe(const struct step *step)
{
	GString *text = g_string_new(step->opcode.text);

	if (step->target_block != NO_INDEX)
		g_string_append_printf(text, " <block %u>", step->target_block + 1);
	else if (step->target)
		g_string_append_printf(text, " <%s>", step->target);
	if (step->opcode.part != PART_BODY)
		g_string_append_printf(text, "%*s# %s", (int)(22 - MIN(text->len, 20)), "",
				       part_names[step->opcode.part]);
	return g_string_free(text, FALSE);
}

static const struct source_file *file_find(const struct annotation *annotation, const char *path)
{
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		if (g_str_equal(excerpt->file->path, path))
			return excerpt->file;
	return NULL;
}

/* Empty while the line is that of the step before. */
static void source_cells_add(struct sheet *sheet, const struct step *step,
			     const struct step *before)
{
	const struct source_frame *frame = step && step->frame_count ? step->frames : NULL;
	g_autofree char *place = NULL, *text = NULL;

	if (!sheet->annotation->excerpts->len)
		return;
	if (frame && frame->file &&
	    !(before && before->frame_count && before->frames->file == frame->file &&
	      before->frames->line == frame->line)) {
		const struct excerpt *main = (void *)sheet->annotation->excerpts->data;
		const struct source_file *file = file_find(sheet->annotation, frame->file);

		place = file == main->file ? g_strdup_printf("%u", frame->line) :
					     frame_place_describe(frame);
		text = g_strchug(line_text(file, frame->line));
	}
	grid_cell(&sheet->grid, "Line", COLUMN_NUMBER, INK_DIM, place ?: "");
	grid_cell(&sheet->grid, "Source", COLUMN_TEXT,
		  frame && step->frame_count > 1 ? INK_CYAN : INK_PLAIN, text ?: "");
}

static void step_add(struct sheet *sheet, const struct piece *piece, const struct step *step,
		     const struct step *before)
{
	g_autofree char *text = piece->has_code ? instruction_describe(step) : NULL;
	g_autofree char *addr =
		piece->has_code ? g_strdup_printf("%" PRIx64, step->opcode.addr) :
				  g_strdup_printf("+0x%" PRIx64, step->opcode.addr - piece->addr);

	heat_cells_add(sheet, step->frame_count ? &step->heat : &(struct heat){}, INK_PLAIN);
	grid_cell(&sheet->grid, piece->has_code ? "Address" : "Offset", COLUMN_NUMBER, INK_DIM,
		  addr);
	if (text)
		grid_cell(&sheet->grid, "Instruction", COLUMN_TEXT,
			  step->frame_count ? INK_PLAIN : INK_DIM, text);
	source_cells_add(sheet, step, before);
	grid_end_row(&sheet->grid);
}

static void heading_add(struct sheet *sheet, const struct heat *heat, const char *label,
			const char *text, enum ink ink)
{
	heat_cells_add(sheet, heat, ink);
	grid_cell(&sheet->grid, "Address", COLUMN_NUMBER, ink, label);
	grid_cell(&sheet->grid, "Instruction", COLUMN_TEXT, ink, text);
	source_cells_add(sheet, NULL, NULL);
	grid_end_row(&sheet->grid);
}

static void fold_add(struct sheet *sheet, struct block *folded)
{
	g_autofree char *text =
		g_strdup_printf("%s left out", figure_plural(folded->count, "instruction").text);

	if (folded->count)
		heading_add(sheet, &folded->heat, dots(sheet->page), text, INK_DIM);
	*folded = (struct block){};
}

static void block_add(struct sheet *sheet, const struct piece *piece, u32 index)
{
	const struct block *block = piece_block(piece, index);
	g_autofree char *label = g_strdup_printf("block %u", index + 1);
	const struct step *first = piece_step(piece, block->first);
	bool is_loop = first[block->count - 1].target_block == index;

	if (piece->has_code)
		heading_add(sheet, &block->heat, label, is_loop ? "(a loop)" : "", INK_BOLD);
	for (const struct step *step = first; step < first + block->count; step++)
		step_add(sheet, piece, step, step == first ? NULL : step - 1);
}

static void piece_print(struct sheet *sheet, const struct piece *piece)
{
	bool is_clone = piece->linker_name && strchr(piece->linker_name, '.');
	struct block folded = {};

	fputc('\n', sheet->page->out);
	page_item(sheet->page, INK_BOLD, "Code", "%s%s%s at 0x%" PRIx64 ", %s",
		  piece->is_host ? "in " : "", piece->name,
		  is_clone ? strchr(piece->linker_name, '.') : "", piece->addr,
		  figure_share(own_share(sheet, piece->heat.self)).text);
	grid_init(&sheet->grid);
	for (u32 i = 0; i < piece->blocks->len; i++) {
		const struct block *block = piece_block(piece, i);

		if (block->is_own &&
		    (!piece->has_code || heat_is_shown(sheet, &block->heat, (struct tally){}))) {
			fold_add(sheet, &folded);
			block_add(sheet, piece, i);
		} else {
			folded.count += block->count;
			heat_add(&folded.heat, &block->heat);
		}
	}
	fold_add(sheet, &folded);
	grid_print(&sheet->grid, sheet->page);
	grid_deinit(&sheet->grid);
}

void pieces_print(const struct page *page, const struct annotation *annotation, double min_share)
{
	struct sheet sheet = { page, annotation, min_share };

	array_for_each(struct piece, piece, annotation->pieces)
		if (heat_is_shown(&sheet, &piece->heat, (struct tally){}))
			piece_print(&sheet, piece);
}
