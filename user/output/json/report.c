// SPDX-License-Identifier: GPL-2.0-only
/* The functions and metrics views of `blip report` as JSON or CSV. */
#include <math.h>

#include "analyze/report/report.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

#define RECENT_BITS 8

static const char *const layout_keys[] = { [LAYOUT_RANKING] = "ranking",
					   [LAYOUT_TREE] = "tree",
					   [LAYOUT_CALLERS] = "callers",
					   [LAYOUT_CALLEES] = "callees" };

static void value_set(json_t *object, const struct metrics *metrics, u32 index,
		      const struct tally *tallies)
{
	struct metric_value value = { .is_withheld = true };

	if (!metrics_record(metrics, index)->obstacle)
		value = metrics_measure(metrics, index, tallies);
	json_set_real(object, "value", value.is_withheld ? NAN : value.value);
	json_set_real(object, "margin", value.is_withheld ? NAN : value.margin);
}

static json_t *member_add(json_t *parent, const struct record_metric *record)
{
	g_autofree char *key = g_ascii_strdown(record->name, -1);

	return json_set_object(parent, key);
}

static void metrics_json_set(json_t *root, const struct metrics *metrics)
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

static void metric_values_json_set(json_t *row, const struct metrics *metrics,
				   const struct tally *tallies)
{
	json_t *all = json_set_object(row, "metrics");

	for (u32 i = 0; i < metrics->records->len; i++)
		value_set(member_add(all, metrics_record(metrics, i)), metrics, i, tallies);
}

static void spread_json_set(json_t *object, const struct spread *spread)
{
	json_set_real(object, "mean", spread->mean);
	json_set_real(object, "stddev", spread_deviation(spread));
	json_set_count(object, "min", spread->least);
	json_set_count(object, "max", spread->most);
}

static void identity_set(json_t *object, struct row_identity identity)
{
	for (struct row_field *field = identity.fields; field < identity.fields + identity.count;
	     field++) {
		if (field->type == FIELD_NUMBER && field->key)
			json_set_count(object, field->key, field->number);
		else if (field->type == FIELD_FLAG && field->key)
			json_set_flag(object, field->key, field->number);
		else if (field->key)
			json_set_text(object, field->key, field->text);
	}
}

static void self_set(json_t *object, struct tally self, struct tally all)
{
	json_set_count(object, "samples", self.samples);
	json_set_count(object, "weight", self.weight);
	json_set_real(object, "share", tally_share(self, all));
}

static void numbers_set(json_t *object, const struct report *report, const struct row *row)
{
	self_set(object, row->self, report->all);
	json_set_count(object, "total_samples", row->total.samples);
	json_set_count(object, "total_weight", row->total.weight);
	json_set_real(object, "total_share", tally_share(row->total, report->all));
	json_set_flag(object, "few_samples", report_is_few(report, report_row_rank(report, row)));
}

static void row_events_set(json_t *events, const struct dataset *data, const struct row *row)
{
	for (u32 i = 0; i < data->summary.events->len; i++)
		self_set(json_set_object(events, summary_event(&data->summary, i)->name),
			 row ? row->events[i] : (struct tally){}, data->stats[i].all);
}

/* Every row of a report has the same keys; a @row of NULL gives them with meaningless values. */
static json_t *row_json(const struct report *report, const struct row *row)
{
	json_t *object = json_object();

	json_set_text(object, "name", row ? row->name : NULL);
	numbers_set(object, report, row ?: &(struct row){});
	/* The rows of a tree come from tree_write(). */
	if (report->list.tree) {
		json_set_count(object, "depth", 0);
		json_set_count(object, "parent", 0);
	}
	identity_set(object, row_identify(&report->context, row ? row->key : 0));
	if (report->metrics)
		metric_values_json_set(object, report->metrics, row ? row->events : NULL);
	if (report->shows_all_events)
		row_events_set(json_set_object(object, "events"), report->data, row);
	if (report->shows_spreads)
		spread_json_set(json_set_object(object, "spread"),
				row ? row->spread : &report->runs);
	return object;
}

static void events_set(json_t *root, const struct dataset *data)
{
	json_t *events = json_set_array(root, "events");

	for (u32 i = 0; i < data->summary.events->len; i++) {
		json_t *event = event_json_add(events, data, summary_event(&data->summary, i));

		json_set_count(event, "selected_samples", data->stats[i].all.samples);
		json_set_count(event, "selected_weight", data->stats[i].all.weight);
	}
}

static void runs_set(json_t *root, const struct spread *runs)
{
	json_t *object = json_set_object_if(root, "runs", runs->count);

	if (!object)
		return;
	json_set_count(object, "count", runs->count);
	spread_json_set(object, runs);
}

static json_t *head_json(const struct report *report)
{
	const struct summary *summary = &report->data->summary;
	const struct event_summary *event = summary_event(summary, report->event);
	json_t *root = json_object();

	json_set_text(root, "view",
		      report->metrics ? "metrics" : layout_keys[report->options.layout]);
	json_set_text(root, "by", groupings[report->options.by].name);
	summary_json_set(root, summary);
	json_set_text(root, "event", event->name);
	json_set_count(root, "samples", report->all.samples);
	json_set_count(root, "weight", report->all.weight);
	json_set_text(root, "unit", event_is_time(event) ? "ns" : "events");
	json_set_flag(root, "estimated", totals_are_multiplexed(&event->totals));
	json_set_flag(root, "stacks", report->has_stacks);
	runs_set(root, &report->runs);
	events_set(root, report->data);
	if (report->metrics)
		metrics_json_set(root, report->metrics);
	trust_json_set(root, &report->trust, summary);
	json_set_count(root, "hidden_rows", report->list.hidden);
	return root;
}

static GBytes *name_spell(const struct row_writer *rows, const struct row *row)
{
	json_t *object = json_object();

	json_set_text(object, "name", row->name);
	return rows_spell(rows, object);
}

static GBytes *numbers_spell(const struct row_writer *rows, const struct report *report,
			     const struct row *row)
{
	json_t *object = json_object();

	numbers_set(object, report, row);
	return rows_spell(rows, object);
}

static GBytes *identity_spell(const struct row_writer *rows, const struct report *report, u32 key)
{
	json_t *object = json_object();

	identity_set(object, row_identify(&report->context, key));
	return rows_spell(rows, object);
}

/* A tree may have millions of rows, but few frames, and few tallies among its many light rows. */
static void tree_write(struct row_writer *rows, const struct report *report)
{
	u32 frame_count = report->data->frames.all->len;
	g_autofree struct spelled_frame {
		GBytes *name;
		GBytes *identity;
	} *frames = g_new0(struct spelled_frame, frame_count);
	struct spelled_numbers {
		struct tally tallies[2];
		GBytes *spelled;
	} recent[1 << RECENT_BITS] = {};
	struct row_cursor cursor = {};
	const struct row *row;

	while ((row = report_next_row(report, &cursor))) {
		struct spelled_frame *frame = &frames[row->key];
		struct spelled_numbers key = { { row->self, row->total } };
		struct spelled_numbers *numbers =
			&recent[hash_u64(hash_u64(row->total.weight) ^ row->self.weight) >>
				(64 - RECENT_BITS)];

		if (!frame->name)
			*frame = (struct spelled_frame){ name_spell(rows, row),
							 identity_spell(rows, report, row->key) };
		if (!numbers->spelled || memcmp(numbers, &key, sizeof(key.tallies)) != 0) {
			g_bytes_unref(numbers->spelled);
			key.spelled = numbers_spell(rows, report, row);
			*numbers = key;
		}
		rows_put(rows, frame->name);
		rows_put(rows, numbers->spelled);
		rows_put_count_if(rows, "depth", true, row->depth);
		rows_put_count_if(rows, "parent", row->parent != ROW_NONE, row->parent);
		rows_put(rows, frame->identity);
		rows_end_row(rows);
	}
	for (u32 i = 0; i < frame_count; i++) {
		g_bytes_unref(frames[i].name);
		g_bytes_unref(frames[i].identity);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(recent); i++)
		g_bytes_unref(recent[i].spelled);
}

void report_write_json(const struct printer *out, const struct report *report)
{
	json_t *head = out->format == FORMAT_CSV ? row_json(report, NULL) : head_json(report);
	struct row_writer rows = rows_begin(out, head, "rows");

	if (report->list.tree) {
		tree_write(&rows, report);
	} else {
		array_for_each(struct row, row, report->list.rows)
			rows_add(&rows, row_json(report, row));
	}
	rows_end(&rows);
}
