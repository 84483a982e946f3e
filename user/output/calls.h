/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/calls.h"
#include "output/text/page.h"

void calls_write_text(const struct page *page, const struct calls *calls);
void calls_write_csv(const struct page *page, const struct calls *calls);
void calls_write_json(const struct page *page, const struct calls *calls);
