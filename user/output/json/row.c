// SPDX-License-Identifier: GPL-2.0-only
#include "output/json/row.h"
#include "output/metrics.h"

void spread_json_set(json_t *object, const struct spread *spread)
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
	if (frame->line)
		json_set_count(object, "line", frame->line);
	else
		json_set_null(object, "line");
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
		thread ? thread_table_process_get(threads, thread->process) :
			 &(struct process_entry){};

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
	const struct frames *frames = &report->scan->frames;
	const struct thread_table *threads = &report->scan->threads;

	switch (report->options.by) {
	case BY_FUNCTION:
	case BY_LINE:
		frame_set(object, frames, frame_get(frames, row ? row->key : FRAME_TRUNCATED));
		break;
	case BY_MODULE:
		module_set(object, module_get(frames, row ? row->key : MODULE_NONE));
		break;
	case BY_THREAD:
		thread_set(object, threads,
			   row ? thread_table_thread_get(threads, row->key) : NULL);
		break;
	case BY_PROCESS:
		process_set(object, row ? thread_table_process_get(threads, row->key) :
					  &(struct process_entry){});
		break;
	case BY_CPU:
		json_set_count(object, "cpu", row ? row->key : 0);
		break;
	case BY_TASK:
		task_set(object,
			 row ? thread_table_task_get(threads, row->key) : &(struct task_entry){});
		break;
	}
}

static void self_set(json_t *object, struct tally self, struct tally all)
{
	json_set_count(object, "samples", self.samples);
	json_set_count(object, "weight", self.weight);
	json_set_real(object, "share", tally_share(self, all));
}

static void figures_set(json_t *object, const struct report *report, const struct row *row)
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
	if (row->parent == ROW_NONE)
		json_set_null(object, "parent");
	else
		json_set_count(object, "parent", row->parent);
}

static void events_set(json_t *events, const struct scan *scan, const struct row *row)
{
	for (u32 i = 0; i < scan->summary.events->len; i++)
		self_set(json_set_object(events, summary_event(&scan->summary, i)->name),
			 row ? row->events[i] : (struct tally){}, scan->hits[i].all);
}

json_t *row_json(const struct report *report, const struct row *row)
{
	json_t *object = json_object();

	figures_set(object, report, row ?: &(struct row){});
	identity_set(object, report, row);
	if (report->metrics)
		metric_values_json_set(object, report->metrics, row ? row->events : NULL);
	if (report->shows_all_events)
		events_set(json_set_object(object, "events"), report->scan, row);
	if (report->shows_spreads)
		spread_json_set(json_set_object(object, "spread"),
				row ? row->spread : &report->runs);
	return object;
}
