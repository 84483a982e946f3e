/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/annotation.h"

/* The source by line, with each inlined function under its own. */
void excerpts_print(const struct page *page, const struct annotation *annotation, double min_share);
/* The instructions by basic block, beside their source. */
void pieces_print(const struct page *page, const struct annotation *annotation, double min_share);

/* Less than this is the interrupts that came while a leaf function ran. */
static inline bool annotation_has_calls(const struct annotation *annotation)
{
	return annotation->heat.calls.samples > annotation->heat.self.samples / 50;
}

/* "file.c:12" */
char *frame_place_describe(const struct source_frame *frame);
