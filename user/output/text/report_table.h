/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"
#include "output/text/page.h"

/* The rows of a report in text, with what explains them. */
void report_table_print(const struct page *page, const struct report *report);
