/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/waits/concurrency.h"
#include "analyze/waits/waits.h"
#include "output/text/grid.h"

/* The views of context switches. Of @options they take the kind of row and the limits. */

void waits_write_text(const struct page *page, const struct waits *waits,
		      const struct report_options *options);
void waits_write_csv(const struct page *page, const struct waits *waits,
		     const struct report_options *options);
void waits_write_json(const struct page *page, const struct waits *waits,
		      const struct report_options *options);

void concurrency_write_text(const struct page *page, const struct concurrency *concurrency,
			    const struct report_options *options);
void concurrency_write_csv(const struct page *page, const struct concurrency *concurrency,
			   const struct report_options *options);
void concurrency_write_json(const struct page *page, const struct concurrency *concurrency,
			    const struct report_options *options);

/* Whether the limits let a row through, given its place and its part of the whole. */
static inline bool row_is_shown(const struct report_options *options, u32 index, double share)
{
	return (!options->limit || index < options->limit) && share >= options->min_share;
}

/* Prints @grid if it has rows, with how many the limits have left out, and frees it. */
void section_print(const struct page *page, const char *title, struct grid *grid, u64 hidden);
/* The section that closes both views. */
void switch_trust_print(const struct page *page, const struct trust *trust);
