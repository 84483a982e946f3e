/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/diff/diff.h"
#include "output/text/figure.h"
#include "output/text/page.h"

void diff_write_text(const struct page *page, const struct diff *diff);
void diff_write_csv(const struct page *page, const struct diff *diff);
void diff_write_json(const struct page *page, const struct diff *diff);
void diff_write_html(const struct page *page, const struct diff *diff);

/* The items that open and close the text. */
void diff_subject_print(const struct page *page, const struct diff *diff);
void diff_method_print(const struct page *page, const struct diff *diff);

/* "+12.5 ms (+20.1%; 95% interval +9.10 ms to +15.9 ms)" */
char *change_describe(const struct diff *diff, const struct change *change);
