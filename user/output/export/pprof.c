// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/places.h"
#include "analyze/stacks.h"
#include "analyze/waits/workload.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/gzip.h"
#include "pprof.pb-c.h"

#define MAX_LABELS 8

/* What a sample of pprof's stands for. */
struct pprof_key {
	u32 stack; /* of places */
	u32 event;
	u32 thread;
	u32 thread_name; /* in the cast's names */
	u32 task;
};

struct pprof_cell {
	struct pprof_key key;
	struct tally tally;
};

/* Profiles that follow each other are one, so each entry is written as a profile of its own. */
struct pprof {
	ProtobufCBuffer buffer;
	FILE *out;
	struct scan *scan;
	struct stacks stacks;
	GArray *cells;
	GArray *places;
	struct interner strings;
	u32 string_count;
	struct interner functions;
	u32 function_count;
	struct table locations; /* the places that have been written */
};

static void buffer_write(ProtobufCBuffer *buffer, size_t size, const u8 *bytes)
{
	fwrite_unlocked(bytes, 1, size, ((struct pprof *)buffer)->out);
}

static void part_write(struct pprof *pprof, Pprof__Profile part)
{
	part.base.descriptor = &pprof__profile__descriptor;
	pprof__profile__pack_to_buffer(&part, &pprof->buffer);
}

#define ENTRY_WRITE(pprof, field, entry) \
	part_write(pprof, (Pprof__Profile){ .n_##field = 1, .field = &(typeof(entry)){ entry } })

static u64 string_add(struct pprof *pprof, const char *text)
{
	g_autofree char *printable = text_printable(text ?: "");
	u32 id = interner_add_text(&pprof->strings, printable);

	if (id == pprof->string_count) {
		pprof->string_count++;
		ENTRY_WRITE(pprof, strings, printable);
	}
	return id;
}

static void cells_gather(struct pprof *pprof)
{
	struct scan *scan = pprof->scan;
	struct interner numbers;

	interner_init(&numbers);
	for (const struct resolved_sample *resolved; (resolved = scan_next(scan));) {
		struct pprof_cell cell = { {
			.event = resolved->event,
			.thread = thread_table_thread(&scan->threads, resolved->sample,
						      &resolved->context),
			.thread_name = interner_add_text(&scan->threads.names,
							 context_thread_name(&resolved->context)),
			.task = thread_table_task(&scan->threads, &resolved->context),
		} };
		u32 number;

		places_of_hit(scan, resolved, pprof->places);
		cell.key.stack = stacks_add(&pprof->stacks, (u32 *)(void *)pprof->places->data,
					    pprof->places->len);
		number = interner_add(&numbers, &cell.key, sizeof(cell.key));
		if (number == pprof->cells->len)
			g_array_append_val(pprof->cells, cell);
		tally_add(&g_array_index(pprof->cells, struct pprof_cell, number).tally,
			  (struct tally){ 1, resolved->weight });
	}
	interner_deinit(&numbers);
}

/* An end of 2^64 - 1 tells pprof that the addresses are those of the file itself. */
static void mapping_write(struct pprof *pprof, u32 id)
{
	const struct module *module = module_get(&pprof->scan->frames, id);
	bool has_id = module->file_id && module->file_id->kind == FILE_ID_BUILD;
	g_autofree char *build_id = has_id ? file_id_hex(module->file_id) : NULL;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = id;
	mapping.end_addr = UINT64_MAX;
	mapping.path = string_add(pprof, module_perf_path(module));
	mapping.build_id = string_add(pprof, build_id);
	mapping.has_functions = mapping.has_files = mapping.has_lines = true;
	mapping.has_inlines = pprof->scan->frames.inlines;
	ENTRY_WRITE(pprof, mappings, &mapping);
}

/* pprof takes the first mapping for the program. */
static void mappings_write(struct pprof *pprof)
{
	const struct frames *frames = &pprof->scan->frames;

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

	function.id = interner_add(&pprof->functions, key, sizeof(key)) + 1;
	function.name = key[0];
	function.file = key[1];
	if (function.id > pprof->function_count) {
		pprof->function_count++;
		ENTRY_WRITE(pprof, functions, &function);
	}
	return function.id;
}

static void location_write(struct pprof *pprof, u32 place, u64 id)
{
	const struct location *found = place_location(pprof->scan, place);
	u32 count = place_frame_count(pprof->scan, place);
	g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
	g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, count);
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (u32 i = 0; i < count; i++) {
		const struct frame *frame = place_frame(pprof->scan, place, i);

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

static u64 location_add(struct pprof *pprof, u32 place)
{
	if (!table_get(&pprof->locations, place)) {
		table_put(&pprof->locations, place, pprof->locations.count + 1);
		location_write(pprof, place, pprof->locations.count);
	}
	return table_get(&pprof->locations, place);
}

/* Numbers are text too, since stores drop numeric labels. Returns how many there are. */
static size_t labels_fill(struct pprof *pprof, struct pprof_key key, Pprof__Label *labels)
{
	const struct thread_table *threads = &pprof->scan->threads;
	const struct thread_entry *thread = thread_table_thread_get(threads, key.thread);
	const struct process_entry *process = thread_table_process_get(threads, thread->process);
	g_autofree char *tid = g_strdup_printf("%u", thread->tid);
	g_autofree char *pid = g_strdup_printf("%u", process->pid);
	const char *const pairs[MAX_LABELS][2] = {
		{ "thread_name", interner_text(&threads->names, key.thread_name) },
		{ "thread_id", tid },
		{ "process_name", process->name },
		{ "process_id", pid },
		{ "host", process->host_name },
		{ "task", thread_table_task_get(threads, key.task)->task },
		{ "frame", thread_table_task_get(threads, key.task)->frame },
		{ "activity", !pprof->scan->options.wall	      ? NULL :
			      thread_is_idle(pprof->scan, key.thread) ? "idle" :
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

static void sample_write(struct pprof *pprof, const struct pprof_cell *cell)
{
	struct event_range events = export_events(pprof->scan);
	size_t column = 2 * (size_t)(cell->key.event - events.first);
	Pprof__Label labels[MAX_LABELS], *pointers[MAX_LABELS];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	u64 values[2 * SUMMARY_MAX_EVENTS] = {};
	g_autofree u64 *locations = NULL;

	stacks_read(&pprof->stacks, cell->key.stack, pprof->places);
	sample.locations = locations = g_new(u64, pprof->places->len);
	array_for_each(u32, place, pprof->places)
		locations[sample.n_locations++] = location_add(pprof, *place);
	values[column] = MIN(cell->tally.samples, INT64_MAX);
	values[column + 1] = MIN(cell->tally.weight, INT64_MAX);
	sample.values = values;
	sample.n_values = 2 * (size_t)events.count;
	sample.n_labels = labels_fill(pprof, cell->key, labels);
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

/* The first event gets the names that stores know a CPU profile by. Returns the weights' kind. */
static Pprof__Kind event_write(struct pprof *pprof, const struct event_summary *event,
			       bool is_first)
{
	g_autofree char *samples = g_strconcat(event->name, "-samples", NULL);
	bool is_cpu = is_first && event_is_time(event) && !pprof->scan->options.wall;

	kind_write(pprof, is_first ? "samples" : samples, "count");
	return kind_write(pprof, is_cpu ? "cpu" : event->name,
			  event_is_time(event) ? "nanoseconds" : "count");
}

static void head_write(struct pprof *pprof)
{
	const struct summary *summary = &pprof->scan->summary;
	struct event_range events = export_events(pprof->scan);
	u32 main_event = scan_main_event(pprof->scan);
	struct tally all = pprof->scan->hits[main_event].all;
	u64 comment = string_add(pprof, summary_capture(summary, 0)->setup.command_line);
	Pprof__Kind main_kind = PPROF__KIND__INIT;

	for (u32 i = events.first; i < events.first + events.count; i++) {
		Pprof__Kind kind = event_write(pprof, summary_event(summary, i), i == events.first);

		if (i == main_event)
			main_kind = kind;
	}
	part_write(pprof, (Pprof__Profile){
				  .start_unix_ns = summary_start_unix_ns(summary),
				  .duration_ns = summary_totals(summary).duration_ns,
				  .period_kind = &main_kind,
				  .period = all.weight / MAX(all.samples, 1),
				  .n_comments = comment != 0,
				  .comments = &comment,
				  .default_kind = main_kind.name,
			  });
}

void pprof_write(FILE *out, struct scan *scan, const struct export_options *options)
{
	g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(struct pprof_cell));
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(u32));
	struct pprof pprof = { { buffer_write }, gzip_open(out), scan, .cells = cells, places };

	stacks_init(&pprof.stacks);
	interner_init(&pprof.strings);
	interner_init(&pprof.functions);
	cells_gather(&pprof);
	string_add(&pprof, "");
	head_write(&pprof);
	mappings_write(&pprof);
	array_for_each(struct pprof_cell, cell, cells)
		sample_write(&pprof, cell);
	fclose(pprof.out);
	table_deinit(&pprof.locations);
	interner_deinit(&pprof.functions);
	interner_deinit(&pprof.strings);
	stacks_deinit(&pprof.stacks);
}
