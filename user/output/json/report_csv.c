// SPDX-License-Identifier: GPL-2.0-only
#include "output/json/csv.h"
#include "output/json/row.h"
#include "output/report.h"

static void line_print(FILE *out, const struct report *report, const struct row *row)
{
	json_auto_t *fields = row_json(report, row);

	csv_print(out, fields, !row);
}

void report_write_csv(const struct page *page, const struct report *report)
{
	line_print(page->out, report, NULL);
	array_for_each(struct row, row, report->rows)
		line_print(page->out, report, row);
}
