/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/scan.h"
#include "output/text/page.h"

/* Both take a scan that has ended. */
void info_write_text(const struct page *page, const struct scan *scan);
void info_write_json(const struct page *page, const struct scan *scan);
