/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of `blip annotate`: source lines and instructions beside their samples. */
#pragma once

#include "analyze/annotate/annotation.h"
#include "output/printer.h"

/* Prints the source by line, with a table of its own for each inlined function. */
void source_listing_print(const struct printer *out, const struct annotation *annotation,
			  double min_share);
/* The instructions by basic block, beside their source. */
void code_listing_print(const struct printer *out, const struct annotation *annotation,
			double min_share);
/* "file.c:12" */
char *file_line_describe(const struct source_frame *frame);
