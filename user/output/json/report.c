// SPDX-License-Identifier: GPL-2.0-only
/* The functions and metrics views of `blip report` as JSON or CSV. */
#include <math.h>

#include "analyze/report/report.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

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

static void module_set(json_t *object, const struct module *module)
{
	bool has_id = module->file_id && module->file_id->kind == FILE_ID_BUILD;
	g_autofree char *build_id = has_id ? file_id_hex(module->file_id) : NULL;

	json_set_text(object, "path", module->path);
	json_set_text(object, "build_id", build_id);
}

static void frame_set(json_t *object, const struct frames *frames, const struct frame *frame)
{
	bool has_module = frame->module != MODULE_NONE;
	const struct module *module = module_get(frames, frame->module);

	json_set_text(object, "module", has_module ? module->name : NULL);
	json_set_text(object, "path", has_module ? module->path : NULL);
	json_set_flag(object, "inlined", frame->inlined);
	if (frames->grain != GRAIN_LINE)
		return;
	json_set_text(object, "function", frame->function);
	json_set_text(object, "file", frame->file);
	json_set_count_if(object, "line", frame->line, frame->line);
}

static void process_set(json_t *object, const struct process_entry *process)
{
	json_set_count(object, "pid", process->pid);
	json_set_count(object, "start_ns", process->start_ns);
	json_set_count(object, "exec_count", process->exec_count);
	json_set_text(object, "host", process->host_name);
}

static void thread_set(json_t *object, const struct thread_table *threads,
		       const struct thread_entry *thread)
{
	const struct process_entry *process =
		thread ? process_get(threads, thread->process) : &(struct process_entry){};

	json_set_count(object, "tid", thread ? thread->tid : 0);
	json_set_text(object, "process", process->name);
	process_set(object, process);
}

static void task_set(json_t *object, const struct task_entry *task)
{
	json_set_text(object, "task", task->task);
	json_set_text(object, "frame", task->frame);
}

static void identity_set(json_t *object, const struct report *report, const struct row *row)
{
	const struct frames *frames = &report->data->frames;
	const struct thread_table *threads = &report->data->threads;

	switch (report->options.by) {
	case BY_FUNCTION:
	case BY_LINE:
		frame_set(object, frames, frame_get(frames, row ? row->key : FRAME_TRUNCATED));
		break;
	case BY_MODULE:
		module_set(object, module_get(frames, row ? row->key : MODULE_NONE));
		break;
	case BY_THREAD:
		thread_set(object, threads, row ? thread_get(threads, row->key) : NULL);
		break;
	case BY_PROCESS:
		process_set(object,
			    row ? process_get(threads, row->key) : &(struct process_entry){});
		break;
	case BY_CPU:
		json_set_count(object, "cpu", row ? row->key : 0);
		break;
	case BY_TASK:
		task_set(object, row ? task_get(threads, row->key) : &(struct task_entry){});
		break;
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
	json_set_text(object, "name", row->name);
	self_set(object, row->self, report->all);
	json_set_count(object, "total_samples", row->total.samples);
	json_set_count(object, "total_weight", row->total.weight);
	json_set_real(object, "total_share", tally_share(row->total, report->all));
	json_set_flag(object, "few_samples", report_is_thin(report, report_row_rank(report, row)));
	if (report->options.view == VIEW_RANKING)
		return;
	json_set_count(object, "depth", row->depth);
	json_set_count_if(object, "parent", row->parent != ROW_NONE, row->parent);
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

	numbers_set(object, report, row ?: &(struct row){});
	identity_set(object, report, row);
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
	json_t *object;

	if (!runs->count) {
		json_set_null(root, "runs");
		return;
	}
	object = json_set_object(root, "runs");
	json_set_count(object, "count", runs->count);
	spread_json_set(object, runs);
}

static json_t *head_json(const struct report *report)
{
	const struct summary *summary = &report->data->summary;
	const struct event_summary *event = summary_event(summary, report->event);
	json_t *root = json_object();

	json_set_text(root, "view",
		      report->metrics ? "metrics" : report_view_names[report->options.view]);
	json_set_text(root, "by", row_kind_names[report->options.by]);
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
	json_set_count(root, "hidden_rows", report->hidden_rows);
	return root;
}

void report_write_json(const struct printer *out, const struct report *report)
{
	json_t *head = out->format == FORMAT_CSV ? row_json(report, NULL) : head_json(report);
	struct row_writer rows = rows_begin(out, head, "rows");

	array_for_each(struct row, row, report->rows)
		rows_add(&rows, row_json(report, row));
	rows_end(&rows);
}
