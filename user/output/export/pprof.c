// SPDX-License-Identifier: GPL-2.0-only
/* Writes pprof's profile.proto, with a sample for each thread, task and stack of addresses. */
#include "analyze/physical_frames.h"
#include "analyze/profile.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/perf_file.h"
#include "output/export/gzip.h"
#include "pprof.pb-c.h"

#define MAX_LABELS 8

/* Protobuf merges concatenated messages, so each entry is written as a Profile of its own. */
struct pprof {
	ProtobufCBuffer buffer;
	FILE *out;
	struct dataset *data;
	const struct profile *profile;
	GArray *stack;
	struct interner strings;
	struct interner functions;
	struct table locations; /* from the physical frames that have been written to their ids */
};

static void buffer_write(ProtobufCBuffer *buffer, size_t size, const u8 *bytes)
{
	fwrite_unlocked(bytes, 1, size, ((struct pprof *)buffer)->out);
}

static void message_write(struct pprof *pprof, Pprof__Profile message)
{
	message.base.descriptor = &pprof__profile__descriptor;
	pprof__profile__pack_to_buffer(&message, &pprof->buffer);
}

#define ENTRY_WRITE(pprof, field, entry) \
	message_write(pprof, (Pprof__Profile){ .n_##field = 1, .field = &(typeof(entry)){ entry } })

static u64 string_add(struct pprof *pprof, const char *text)
{
	g_autofree char *printable = text_printable(text ?: "");
	u32 count = interner_count(&pprof->strings);
	u32 id = interner_add_text(&pprof->strings, printable);

	if (id == count)
		ENTRY_WRITE(pprof, strings, printable);
	return id;
}

/* An end of 2^64 - 1 tells pprof that the addresses are those of the file itself. */
static void mapping_write(struct pprof *pprof, u32 id)
{
	const struct module *module = module_get(&pprof->data->frames, id);
	bool has_id = module->file_id && module->file_id->kind == FILE_ID_BUILD;
	g_autofree char *build_id = has_id ? file_id_hex(module->file_id) : NULL;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = id;
	mapping.end_addr = UINT64_MAX;
	mapping.path = string_add(pprof, module_perf_path(module));
	mapping.build_id = string_add(pprof, build_id);
	mapping.has_functions = mapping.has_files = mapping.has_lines = true;
	mapping.has_inlines = pprof->data->frames.inlines;
	ENTRY_WRITE(pprof, mappings, &mapping);
}

/* Writes programs before libraries, since pprof takes the first mapping for the program. */
static void mappings_write(struct pprof *pprof)
{
	const struct frames *frames = &pprof->data->frames;

	for (int wants_programs = 1; wants_programs >= 0; wants_programs--) {
		for (u32 id = MODULE_NONE + 1; id < frames->modules->len; id++) {
			const struct module *module = module_get(frames, id);
			bool is_program = *module->path == '/' && !strstr(module->name, ".so");

			if (module->kept && is_program == wants_programs)
				mapping_write(pprof, id);
		}
	}
}

static u64 function_add(struct pprof *pprof, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	u64 key[] = { string_add(pprof, frame->function), string_add(pprof, frame->file) };
	u32 count = interner_count(&pprof->functions);

	function.id = interner_add(&pprof->functions, key, sizeof(key)) + 1;
	function.name = key[0];
	function.file = key[1];
	if (function.id > count)
		ENTRY_WRITE(pprof, functions, &function);
	return function.id;
}

static void location_write(struct pprof *pprof, u32 physical, u64 id)
{
	struct frames *frames = &pprof->data->frames;
	const struct location *found = physical_frame_location(frames, physical);
	u32 count = physical_frame_depth(frames, physical);
	g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
	g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (u32 i = 0; i < count; i++) {
		const struct frame *frame = physical_frame_get(frames, physical, i);

		pointers[i] = &lines[i];
		pprof__line__init(&lines[i]);
		lines[i].function = function_add(pprof, frame);
		lines[i].number = frame->line;
		location.mapping = frame->module;
	}
	location.id = id;
	location.addr = found ? found->addr : 0;
	location.n_lines = count;
	location.lines = pointers;
	ENTRY_WRITE(pprof, locations, &location);
}

static u64 location_add(struct pprof *pprof, u32 physical)
{
	if (!table_get(&pprof->locations, physical)) {
		table_put(&pprof->locations, physical, pprof->locations.count + 1);
		location_write(pprof, physical, pprof->locations.count);
	}
	return table_get(&pprof->locations, physical);
}

/* Returns the number of labels. IDs are text too, since profile servers drop numeric labels. */
static size_t labels_fill(struct pprof *pprof, const struct cell *cell, Pprof__Label *labels)
{
	const struct thread_table *threads = &pprof->data->threads;
	const struct thread_entry *thread =
		thread_get(threads, cell_label(pprof->profile, cell, LABEL_THREAD));
	const struct task_entry *task =
		task_get(threads, cell_label(pprof->profile, cell, LABEL_TASK));
	u32 thread_name = cell_label(pprof->profile, cell, LABEL_THREAD_NAME);
	const struct process_entry *process = process_get(threads, thread->process);
	g_autofree char *tid = g_strdup_printf("%u", thread->tid);
	g_autofree char *pid = g_strdup_printf("%u", process->pid);
	const char *const pairs[MAX_LABELS][2] = {
		{ "thread_name", interner_text(&threads->names, thread_name) },
		{ "thread_id", tid },
		{ "process_name", process->name },
		{ "process_id", pid },
		{ "host", process->host_name },
		{ "task", task->task },
		{ "frame", task->frame },
		{ "activity", !pprof->data->options.wall ? NULL :
			      thread->is_idle		 ? "idle" :
							   "working" },
	};
	size_t count = 0;

	for (size_t i = 0; i < MAX_LABELS; i++) {
		if (!pairs[i][1] || !*pairs[i][1])
			continue;
		pprof__label__init(&labels[count]);
		labels[count].key = string_add(pprof, pairs[i][0]);
		labels[count++].text = string_add(pprof, pairs[i][1]);
	}
	return count;
}

static void sample_write(struct pprof *pprof, const struct cell *cell)
{
	struct event_range events = dataset_events(pprof->data);
	size_t column = 2 * (size_t)(cell_label(pprof->profile, cell, LABEL_EVENT) - events.first);
	Pprof__Label labels[MAX_LABELS], *pointers[MAX_LABELS];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	u64 values[2 * SUMMARY_MAX_EVENTS] = {};
	g_autofree u64 *locations = NULL;

	stacks_read(&pprof->profile->stacks, cell->stack, pprof->stack);
	sample.locations = locations = g_new(u64, pprof->stack->len);
	array_for_each(u32, physical, pprof->stack)
		locations[sample.n_locations++] = location_add(pprof, *physical);
	values[column] = MIN(cell->tally.samples, INT64_MAX);
	values[column + 1] = MIN(cell->tally.weight, INT64_MAX);
	sample.values = values;
	sample.n_values = 2 * (size_t)events.count;
	sample.n_labels = labels_fill(pprof, cell, labels);
	sample.labels = pointers;
	for (size_t i = 0; i < sample.n_labels; i++)
		pointers[i] = &labels[i];
	ENTRY_WRITE(pprof, samples, &sample);
}

static Pprof__Kind kind_write(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Kind kind = PPROF__KIND__INIT;

	kind.name = string_add(pprof, name);
	kind.unit = string_add(pprof, unit);
	ENTRY_WRITE(pprof, kinds, &kind);
	return kind;
}

/* The first event gets the names that servers know a CPU profile by. Returns the weights' kind. */
static Pprof__Kind event_write(struct pprof *pprof, const struct event_summary *event,
			       bool is_first)
{
	g_autofree char *samples = g_strconcat(event->name, "-samples", NULL);
	bool is_cpu = is_first && event_is_time(event) && !pprof->data->options.wall;

	kind_write(pprof, is_first ? "samples" : samples, "count");
	return kind_write(pprof, is_cpu ? "cpu" : event->name,
			  event_is_time(event) ? "nanoseconds" : "count");
}

static void head_write(struct pprof *pprof)
{
	const struct summary *summary = &pprof->data->summary;
	struct event_range events = dataset_events(pprof->data);
	u32 main_event = dataset_main_event(pprof->data);
	struct tally all = pprof->data->stats[main_event].all;
	u64 comment = string_add(pprof, summary_capture(summary, 0)->setup.command_line);
	Pprof__Kind main_kind = PPROF__KIND__INIT;

	for (u32 i = events.first; i < events.first + events.count; i++) {
		Pprof__Kind kind = event_write(pprof, summary_event(summary, i), i == events.first);

		if (i == main_event)
			main_kind = kind;
	}
	message_write(pprof, (Pprof__Profile){
				     .start_unix_ns = summary_start_unix_ns(summary),
				     .duration_ns = summary_totals(summary).duration_ns,
				     .period_kind = &main_kind,
				     .period = all.weight / MAX(all.samples, 1),
				     .n_comments = comment != 0,
				     .comments = &comment,
				     .default_kind = main_kind.name,
			     });
}

static void *pprof_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return profile_new(data, LABEL_BIT(THREAD) | LABEL_BIT(THREAD_NAME) | LABEL_BIT(TASK),
			   STACKS_OF_PHYSICAL_FRAMES);
}

static void pprof_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Profile) profile = aggregator;
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(u32));
	struct pprof pprof = { { buffer_write }, gzip_open(out), profile->data, profile, stack };

	string_add(&pprof, "");
	head_write(&pprof);
	mappings_write(&pprof);
	array_for_each(struct cell, cell, profile->cells)
		sample_write(&pprof, cell);
	fclose(pprof.out);
	table_deinit(&pprof.locations);
	interner_deinit(&pprof.functions);
	interner_deinit(&pprof.strings);
}

const struct exporter pprof_exporter = { "pprof", pprof_begin, pprof_end, GRAIN_SOURCE,
					 EXPORTS_BINARY };
