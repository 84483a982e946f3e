// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "output/text/figure.h"
#include "output/text/heat_sheet.h"

#define HOT_SHARE 0.1
#define WARM_SHARE 0.02
#define LONGEST_LINE 400
#define TAB_WIDTH 4

const char *const frame_part_names[] = { "body", "prologue", "epilogue" };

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

char *source_line_spell(const struct source_file *file, u32 number)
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

const char *page_dots(const struct page *page)
{
	return page->has_unicode ? "…" : "...";
}

double sheet_share(const struct heat_sheet *sheet, struct tally part)
{
	return tally_share(part, sheet->annotation->heat.self);
}

/* Inlined code can cause more samples than land in it. */
static double cause_share(const struct heat_sheet *sheet, struct tally part)
{
	const struct heat *all = &sheet->annotation->heat;

	return tally_share(part, tally_compare(all->cause, all->self) > 0 ? all->cause : all->self);
}

bool sheet_shows(const struct heat_sheet *sheet, const struct heat *heat, struct tally inlined)
{
	const struct heat *all = &sheet->annotation->heat;
	struct tally landed = heat->self, whole = all->self;

	tally_add(&landed, inlined);
	tally_add(&whole, all->calls);
	return MAX(sheet_share(sheet, landed), cause_share(sheet, heat->cause)) >=
		       sheet->min_share ||
	       tally_share(heat->calls, whole) >= sheet->min_share;
}

void sheet_share_add(struct heat_sheet *sheet, const char *title, double share, enum ink ink)
{
	if (ink == INK_PLAIN && share >= WARM_SHARE)
		ink = share >= HOT_SHARE ? INK_RED : INK_YELLOW;
	grid_cell(&sheet->grid, title, COLUMN_NUMBER, ink,
		  share > 0 ? figure_share(share).text : "");
}

void sheet_heat_add(struct heat_sheet *sheet, const struct heat *heat, enum ink ink)
{
	const struct annotation *annotation = sheet->annotation;

	if (sheet_is_wide(sheet))
		grid_cell(&sheet->grid, "Samples", COLUMN_NUMBER, ink,
			  heat->self.samples ? figure_count(heat->self.samples).text : "");
	sheet_share_add(sheet, "Self", sheet_share(sheet, heat->self), ink);
	if (!annotation_is_exact(annotation) && annotation->heat.cause.samples)
		sheet_share_add(sheet, "Cause", cause_share(sheet, heat->cause), ink);
	if (annotation_has_calls(annotation))
		grid_cell(&sheet->grid, "Calls", COLUMN_NUMBER, ink,
			  heat->calls.samples ?
				  figure_weight(annotation_event(annotation), heat->calls.weight)
					  .text :
				  "");
}
