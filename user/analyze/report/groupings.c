// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/report/groupings.h"
#include "base/text.h"

/* The entry of the thread table's @array for @id, or a blank one. */
#define ENTRY(type, array, id) ((id) < (array)->len ? g_array_index(array, type, id) : (type){})
#define field_add(row, ...) ((row)->fields[(row)->count++] = (struct row_field){ __VA_ARGS__ })

static void function_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	const struct frame *frame = frame_get(&context->data->frames, key);
	const struct module *module = module_get(&context->data->frames, frame->module);
	bool has_module = frame->module != MODULE_NONE;

	row->name = frame->function;
	row->is_inlined = frame->inlined;
	field_add(row, FIELD_TEXT, "module", "Module", has_module ? module->name : NULL);
	field_add(row, FIELD_TEXT, "path", NULL, has_module ? module->path : NULL);
	field_add(row, FIELD_FLAG, "inlined", .number = frame->inlined);
}

static void line_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	const struct frame *frame = frame_get(&context->data->frames, key);
	const char *file = frame->file ? basename(frame->file) : NULL;

	field_add(row, FIELD_TEXT, NULL, "Function", file ? frame->function : NULL);
	function_identify(context, key, row);
	field_add(row, FIELD_TEXT, "function", NULL, frame->function);
	field_add(row, FIELD_TEXT, "file", NULL, frame->file);
	field_add(row, frame->line ? FIELD_NUMBER : FIELD_TEXT, "line", .number = frame->line);
	row->is_inlined = false;
	if (file)
		row->name = text_intern(context->storage,
					frame->line ? g_strdup_printf("%s:%u", file, frame->line) :
						      g_strdup_printf("%s:?", file));
}

static u32 module_key(const struct frames *frames, u32 frame)
{
	return frame_get(frames, frame)->module;
}

static void module_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	const struct module *module = module_get(&context->data->frames, key);
	bool has_id = module->file_id && module->file_id->kind == FILE_ID_BUILD;

	row->name = module->name;
	field_add(row, FIELD_TEXT, NULL, "Path", *module->path == '[' ? NULL : module->path);
	field_add(row, FIELD_TEXT, "path", NULL, module->path);
	field_add(row, FIELD_TEXT, "build_id", NULL,
		  has_id ? text_intern(context->storage, file_id_hex(module->file_id)) : NULL);
}

static void process_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	struct process_entry process =
		ENTRY(struct process_entry, context->data->threads.processes, key);

	row->name = process.name;
	field_add(row, FIELD_NUMBER, "pid", "PID", .number = process.pid);
	field_add(row, FIELD_NUMBER, "start_ns", .number = process.start_ns);
	field_add(row, FIELD_NUMBER, "exec_count", .number = process.exec_count);
	field_add(row, FIELD_TEXT, "host", context->has_hosts ? "Host" : NULL, process.host_name);
}

static void thread_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	const struct thread_table *table = &context->data->threads;
	struct thread_entry thread = ENTRY(struct thread_entry, table->threads, key);

	field_add(row, FIELD_NUMBER, "tid", "TID", .number = thread.tid);
	field_add(row, FIELD_TEXT, "process", "Process",
		  ENTRY(struct process_entry, table->processes, thread.process).name);
	process_identify(context, thread.process, row);
	row->name = thread.name;
}

static void cpu_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	row->name = text_intern(context->storage, g_strdup_printf("%u", key));
	field_add(row, FIELD_NUMBER, "cpu", .number = key);
}

static void task_identify(const struct row_context *context, u32 key, struct row_identity *row)
{
	struct task_entry task = ENTRY(struct task_entry, context->data->threads.tasks, key);

	row->name = task.task ?: task.frame ?: "[no task]";
	field_add(row, FIELD_TEXT, "task", NULL, task.task);
	field_add(row, FIELD_TEXT, "frame", context->has_task_frames ? "Frame" : NULL, task.frame);
}

const struct grouping groupings[] = {
	[BY_FUNCTION] = { "function", "Function", function_identify },
	[BY_LINE] = { "line", "Line", line_identify, .grain = GRAIN_LINE },
	[BY_MODULE] = { "module", "Module", module_identify, .frame_key = module_key },
	[BY_THREAD] = { "thread", "Thread", thread_identify, LABEL_THREAD, .lasts_one_run = true },
	[BY_PROCESS] = { "process", "Process", process_identify, LABEL_PROCESS,
			 .lasts_one_run = true },
	[BY_CPU] = { "cpu", "CPU", cpu_identify, LABEL_CPU },
	[BY_TASK] = { "task", "Task", task_identify, LABEL_TASK },
};

GStrv grouping_names(void)
{
	GStrv names = g_new0(char *, G_N_ELEMENTS(groupings) + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(groupings); i++)
		names[i] = g_strdup(groupings[i].name);
	return names;
}

void row_context_init(struct row_context *context, const struct dataset *data, enum grouping_id by)
{
	*context = (struct row_context){ data, &groupings[by], g_string_chunk_new(4 * KIB) };
	array_for_each(struct process_entry, process, data->threads.processes)
		context->has_hosts |= process->host_name != data->threads.host_name;
	array_for_each(struct task_entry, task, data->threads.tasks)
		context->has_task_frames |= task->frame != NULL;
}

void row_context_deinit(struct row_context *context)
{
	g_clear_pointer(&context->storage, g_string_chunk_free);
}

struct row_identity row_identify(const struct row_context *context, u32 key)
{
	struct row_identity row = {};

	context->by->identify(context, key, &row);
	return row;
}
