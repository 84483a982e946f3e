/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/annotation.h"
#include "output/text/grid.h"

#define WIDE_SHEET 110

/* One table of an annotation, whose rows start with the same columns of samples. */
struct heat_sheet {
	const struct page *page;
	const struct annotation *annotation;
	double min_share;
	struct grid grid;
	bool has_inlined;
	bool has_parts;
	bool has_code;
};

extern const char *const frame_part_names[];

/* The source by line, with each inlined function under its own. */
void excerpts_print(const struct page *page, const struct annotation *annotation, double min_share);
/* The instructions by basic block, beside their source. */
void pieces_print(const struct page *page, const struct annotation *annotation, double min_share);

/* Of the function's samples. */
double sheet_share(const struct heat_sheet *sheet, struct tally part);
/* Whether any of it reaches the least share. */
bool sheet_shows(const struct heat_sheet *sheet, const struct heat *heat, struct tally inlined);
void sheet_share_add(struct heat_sheet *sheet, const char *title, double share, enum ink ink);
void sheet_heat_add(struct heat_sheet *sheet, const struct heat *heat, enum ink ink);

/* "file.c:12" */
char *frame_place_describe(const struct source_frame *frame);
/* Of bounded length, with spaces for tabs. A grid deals with all other control characters. */
char *source_line_spell(const struct source_file *file, u32 number);
const char *page_dots(const struct page *page);

static inline bool sheet_is_wide(const struct heat_sheet *sheet)
{
	return !sheet->page->width || sheet->page->width >= WIDE_SHEET;
}

/* Less than this is the interrupts that came while a leaf function ran. */
static inline bool annotation_has_calls(const struct annotation *annotation)
{
	return annotation->heat.calls.samples > annotation->heat.self.samples / 50;
}
