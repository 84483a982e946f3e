/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report.h"
#include "output/page.h"

void report_write_text(const struct page *page, const struct report *report);
void report_write_csv(const struct page *page, const struct report *report);
void report_write_json(const struct page *page, const struct report *report);
