// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "output/metrics.h"
#include "output/text/figure.h"

#define WITHHELD "?"

/* With the digits that suit @scale. */
static struct figure figure_metric(const struct record_metric *record, double value, double scale)
{
	struct figure figure;

	scale = fabs(scale);
	if (record->flags & METRIC_IS_PERCENT)
		g_snprintf(figure.text, sizeof(figure.text), "%.1f%%", value);
	else if (scale >= 0.1 && scale < 1e9)
		g_snprintf(figure.text, sizeof(figure.text), "%.*f", scale < 100 ? 2 : 0, value);
	else
		g_snprintf(figure.text, sizeof(figure.text), "%.3g", value);
	return figure;
}

void metrics_print(const struct page *page, const struct metrics *metrics)
{
	g_auto(GStrv) obstacles = metric_obstacles_describe(metrics->records);
	const char *label = "Overall";

	for (u32 i = 0; i < metrics->records->len; i++) {
		const struct record_metric *record = metrics_record(metrics, i);
		struct metric_value all;

		if (record->obstacle)
			continue;
		all = metrics_measure(metrics, i, NULL);
		if (all.is_withheld)
			page_item(page, INK_BOLD, label, "%s withheld: too few samples",
				  record->name);
		else
			page_item(page, INK_BOLD, label, "%s %s %s %s", record->name,
				  figure_metric(record, all.value, all.value).text,
				  page->has_unicode ? "±" : "+-",
				  figure_metric(record, all.margin, all.value).text);
		label = "";
	}
	for (char **obstacle = obstacles; *obstacle; obstacle++)
		page_item(page, INK_YELLOW, obstacle == obstacles ? "Unmeasured" : "", "%s",
			  *obstacle);
}

bool metric_cells_add(struct grid *grid, const struct metrics *metrics, const struct tally *tallies)
{
	bool has_withheld = false;

	for (u32 i = 0; i < metrics->records->len; i++) {
		const struct record_metric *record = metrics_record(metrics, i);
		struct metric_value cell;

		if (record->obstacle)
			continue;
		cell = metrics_measure(metrics, i, tallies);
		has_withheld |= cell.is_withheld;
		grid_cell(grid, record->name, COLUMN_NUMBER, cell.is_withheld ? INK_DIM : INK_PLAIN,
			  cell.is_withheld ? WITHHELD :
					     figure_metric(record, cell.value, cell.value).text);
	}
	return has_withheld;
}

static void value_set(json_t *object, const struct metrics *metrics, u32 index,
		      const struct tally *tallies)
{
	struct metric_value value = { .is_withheld = true };

	if (!metrics_record(metrics, index)->obstacle)
		value = metrics_measure(metrics, index, tallies);
	if (value.is_withheld) {
		json_set_null(object, "value");
		json_set_null(object, "margin");
	} else {
		json_set_real(object, "value", value.value);
		json_set_real(object, "margin", value.margin);
	}
}

static json_t *member_add(json_t *parent, const struct record_metric *record)
{
	g_autofree char *key = g_ascii_strdown(record->name, -1);

	return json_set_object(parent, key);
}

void metrics_json_set(json_t *root, const struct metrics *metrics)
{
	json_t *all = json_set_object(root, "metrics");

	for (u32 i = 0; i < metrics->records->len; i++) {
		const struct record_metric *record = metrics_record(metrics, i);
		json_t *object = member_add(all, record);

		value_set(object, metrics, i, NULL);
		json_set_flag(object, "percent", record->flags & METRIC_IS_PERCENT);
		json_set_text(object, "formula", *record->formula ? record->formula : NULL);
		json_set_text(object, "obstacle", record->obstacle);
	}
}

void metric_values_json_set(json_t *row, const struct metrics *metrics, const struct tally *tallies)
{
	json_t *all = json_set_object(row, "metrics");

	for (u32 i = 0; i < metrics->records->len; i++)
		value_set(member_add(all, metrics_record(metrics, i)), metrics, i, tallies);
}
