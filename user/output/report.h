/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"
#include "output/text/page.h"

/* What was recorded, how, and which filters apply. */
void report_subject_print(const struct page *page, const struct scan *scan);

void report_write_text(const struct page *page, const struct report *report);
void report_write_csv(const struct page *page, const struct report *report);
void report_write_json(const struct page *page, const struct report *report);
