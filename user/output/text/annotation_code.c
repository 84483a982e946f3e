// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/text/figure.h"
#include "output/text/heat_sheet.h"

static char *instruction_describe(const struct step *step)
{
	GString *text = g_string_new(step->opcode.text);

	if (step->target_block != NO_INDEX)
		g_string_append_printf(text, " <block %u>", step->target_block + 1);
	else if (step->target)
		g_string_append_printf(text, " <%s>", step->target);
	if (step->opcode.part != PART_BODY)
		g_string_append_printf(text, "%*s# %s", (int)(22 - MIN(text->len, 20)), "",
				       frame_part_names[step->opcode.part]);
	return g_string_free(text, FALSE);
}

/* The first that has the file. */
static const struct excerpt *excerpt_find(const struct annotation *annotation, const char *path)
{
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		if (g_str_equal(excerpt->file->path, path))
			return excerpt;
	return NULL;
}

/* A row of the code. Each string may be NULL. */
struct code_row {
	struct heat heat;
	enum ink ink;
	char *label;
	char *text;
	char *place;
	char *source;
	enum ink source_ink;
};

/* Frees the strings. */
static void code_row_add(struct heat_sheet *sheet, struct code_row row)
{
	sheet_heat_add(sheet, &row.heat, row.ink);
	grid_cell(&sheet->grid, sheet->has_code ? "Address" : "Offset", COLUMN_NUMBER,
		  row.ink == INK_PLAIN ? INK_DIM : row.ink, row.label ?: "");
	if (sheet->has_code)
		grid_cell(&sheet->grid, "Instruction", COLUMN_TEXT, row.ink, row.text ?: "");
	if (sheet->annotation->excerpts->len && sheet_is_wide(sheet)) {
		grid_cell(&sheet->grid, "Line", COLUMN_NUMBER, INK_DIM, row.place ?: "");
		grid_cell(&sheet->grid, "Source", COLUMN_TEXT, row.source_ink, row.source ?: "");
	}
	grid_end_row(&sheet->grid);
	g_free(row.label);
	g_free(row.text);
	g_free(row.place);
	g_free(row.source);
}

static bool step_starts_line(const struct step *step, const struct step *before)
{
	if (!step->frame_count || !step->frames->file)
		return false;
	return !before || !before->frame_count || before->frames->file != step->frames->file ||
	       before->frames->line != step->frames->line;
}

static void source_set(struct heat_sheet *sheet, struct code_row *row, const struct step *step)
{
	const struct source_frame *frame = step->frames;
	const struct excerpt *excerpt = excerpt_find(sheet->annotation, frame->file);
	bool is_main_file = (void *)excerpt == sheet->annotation->excerpts->data;
	struct code_row above = { .ink = INK_CYAN };

	row->place =
		is_main_file ? g_strdup_printf("%u", frame->line) : frame_place_describe(frame);
	row->source = g_strchug(source_line_spell(excerpt->file, frame->line));
	row->source_ink = step->frame_count > 1 ? INK_CYAN : INK_PLAIN;
	/* A narrow terminal gets the line above its instructions. */
	if (sheet_is_wide(sheet))
		return;
	above.text = g_strchomp(g_strdup_printf("%s: %s", row->place, row->source));
	code_row_add(sheet, above);
}

static void step_add(struct heat_sheet *sheet, const struct piece *piece, const struct step *step,
		     const struct step *before)
{
	struct code_row row = { step->heat, INK_PLAIN };

	if (!step->frame_count)
		row = (struct code_row){ .ink = INK_DIM };
	if (piece->has_code) {
		row.label = g_strdup_printf("%" PRIx64, step->opcode.addr);
		row.text = instruction_describe(step);
	} else {
		row.label = g_strdup_printf("+0x%" PRIx64, step->opcode.addr - piece->addr);
	}
	if (step_starts_line(step, before))
		source_set(sheet, &row, step);
	code_row_add(sheet, row);
}

static void fold_add(struct heat_sheet *sheet, struct block *folded)
{
	if (folded->count)
		code_row_add(sheet,
			     (struct code_row){
				     folded->heat, INK_DIM, g_strdup(page_dots(sheet->page)),
				     g_strdup_printf(
					     "%s left out",
					     figure_plural(folded->count, "instruction").text) });
	*folded = (struct block){};
}

static void block_add(struct heat_sheet *sheet, const struct piece *piece, u32 index)
{
	const struct block *block = piece_block(piece, index);
	const struct step *first = piece_step(piece, block->first);
	bool is_loop = first[block->count - 1].target_block == index;

	if (piece->has_code)
		code_row_add(sheet, (struct code_row){ block->heat, INK_BOLD,
						       g_strdup_printf("block %u", index + 1),
						       g_strdup(is_loop ? "(a loop)" : NULL) });
	for (const struct step *step = first; step < first + block->count; step++)
		step_add(sheet, piece, step, step == first ? NULL : step - 1);
}

/* ".cold" or ".constprop.0", which the readable name lacks. Rust spells "::" as "..". */
static const char *clone_suffix(const struct piece *piece)
{
	const char *dot = strchr(piece->linker_name ?: "", '.');

	return dot && dot[1] != '.' && !strchr(piece->name, '.') ? dot : "";
}

static void piece_print(struct heat_sheet *sheet, const struct piece *piece)
{
	struct block folded = {};

	fputc('\n', sheet->page->out);
	page_item(sheet->page, INK_BOLD, "Code", "%s%s%s at 0x%" PRIx64 ", %s",
		  piece->is_host ? "in " : "", piece->name, clone_suffix(piece), piece->addr,
		  figure_share(sheet_share(sheet, piece->heat.self)).text);
	sheet->has_code = piece->has_code;
	grid_init(&sheet->grid);
	for (u32 i = 0; i < piece->blocks->len; i++) {
		const struct block *block = piece_block(piece, i);

		if (block->is_own &&
		    (!piece->has_code || sheet_shows(sheet, &block->heat, (struct tally){}))) {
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
	struct heat_sheet sheet = { page, annotation, min_share };

	array_for_each(struct piece, piece, annotation->pieces)
		if (sheet_shows(&sheet, &piece->heat, (struct tally){}))
			piece_print(&sheet, piece);
}
