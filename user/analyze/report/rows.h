/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/report/report.h"

/* Each of these two fills the rows of a report. */
void ranking_build(struct report *report, const struct profile *profile);
bool call_tree_build(struct report *report, const struct profile *profile, GError **error);

/* A name for the row with @key that lives as long as the report. */
const char *row_name(struct report *report, u32 key);
/* Orders rows that weigh the same. */
int row_compare_names(const struct row *a, const struct row *b);
void row_clear(void *row);
