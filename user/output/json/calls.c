// SPDX-License-Identifier: GPL-2.0-only
/* The calls view of `blip report` as JSON or CSV. */
#include <math.h>

#include "analyze/report/calls.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static json_t *row_json(const struct call_counts *calls, const struct call_row *row)
{
	bool has_stacks = calls->report->has_stacks;
	json_t *object = json_object();

	json_set_text(object, "name", row->name);
	json_set_count(object, "calls", row->calls);
	json_set_flag(object, "exact", !row->is_short);
	json_set_count(object, "samples", row->self.tally.samples);
	json_set_real(object, "self", row->self.all);
	json_set_real(object, "self_per_call", row->self.per_call);
	json_set_count(object, "total_samples", row->total.tally.samples);
	json_set_real(object, "total", has_stacks ? row->total.all : NAN);
	json_set_real(object, "total_per_call", has_stacks ? row->total.per_call : NAN);
	json_set_flag(object, "few_samples", row->self.tally.samples < FEW_SAMPLES);
	json_set_count(object, "probe_cost_ns", row->cost_ns);
	json_set_flag(object, "distorted", row->is_distorted);
	json_set_text(object, "module", row->module);
	json_set_text(object, "path", row->path);
	return object;
}

static json_t *head_json(const struct call_counts *calls)
{
	const struct report *report = calls->report;
	const struct summary *summary = &report->data->summary;
	json_t *head = json_object();

	json_set_text(head, "view", "calls");
	summary_json_set(head, summary);
	json_set_text(head, "event", summary_event(summary, report->event)->name);
	json_set_text(head, "unit", calls->is_timed ? "ns" : "events");
	json_set_text(head, "per_call_withheld", calls->mismatch);
	trust_json_set(head, &report->trust, summary);
	json_set_count(head, "hidden_rows", calls->hidden_rows);
	return head;
}

void calls_write_json(const struct printer *out, const struct call_counts *calls)
{
	json_t *head = out->format == FORMAT_CSV ? row_json(calls, &(struct call_row){}) :
						   head_json(calls);
	struct row_writer rows = rows_begin(out, head, "rows");

	array_for_each(const struct call_row, row, calls->rows)
		rows_add(&rows, row_json(calls, row));
	rows_end(&rows);
}
