/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"
#include "output/text/page.h"

/* The section that closes a report. */
void trust_print(const struct page *page, const struct report *report);
/* The same without its heading. */
void trust_items_print(const struct page *page, const struct report *report);
void caveats_print(const struct page *page, const struct trust *trust);
