// SPDX-License-Identifier: GPL-2.0-only
/* Writes the Firefox Profiler's processed format, with a thread for each thread and event. */
#include "analyze/tracks.h"
#include "output/export/export.h"
#include "output/json/json.h"
#include "output/json/rows.h"
#include "output/text/human.h"

/* The versions of the processed format, which the profiler upgrades, and of Gecko's below it. */
#define PROCESSED_VERSION 49
#define GECKO_VERSION 24
#define MAX_COLUMNS 10
#define RESOURCE_LIBRARY 1

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
};

/* A table is an object with an array for each column. Each thread has all of these. */
enum firefox_table {
	TABLE_RESOURCES,
	TABLE_FUNCTIONS,
	TABLE_FRAMES,
	TABLE_MARKERS,
	TABLE_SYMBOLS,
	TABLE_COUNT,
};

/* The tables of one thread, which hold only what its samples need. */
struct firefox_tables {
	const struct tracks *tracks;
	json_t *tables[TABLE_COUNT];
	struct table rows[TABLE_COUNT]; /* from blip's id to 1 + the row */
	json_t *strings;
	struct interner string_ids;
	/* The stack table may have millions of rows, so it is no JSON value. */
	GArray *stacks;	 /* blip's id for each row */
	u32 *stack_rows; /* by blip's id: 1 + the row, or 0 */
	u8 *categories;	 /* by frame, of those in the frame table */
};

struct firefox {
	FILE *out;
	const struct tracks *tracks;
	bool counts_weights;
	u32 *stack_rows; /* lent to each thread, like the next */
	u8 *categories;
	struct table marked; /* the captures whose markers a thread has been given */
	struct table tids;   /* from each TID in use to 1 + the track that had it first */
	struct table pids;   /* from each PID in use to 1 + the process that had it first */
};

static const struct {
	const char *name;
	const char *color;
} categories[] = {
	[CATEGORY_OTHER] = { "Other", "grey" },
	[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_JIT] = { "JIT", "green" },
};

static const struct {
	const char *name;
	const char *columns[MAX_COLUMNS + 1];
} shapes[TABLE_COUNT] = {
	[TABLE_RESOURCES] = { "resourceTable", { "lib", "name", "host", "type" } },
	[TABLE_FUNCTIONS] = { "funcTable",
			      { "name", "resource", "fileName", "isJS", "relevantForJS",
				"lineNumber", "columnNumber" } },
	[TABLE_FRAMES] = { "frameTable",
			   { "func", "category", "line", "subcategory", "address", "inlineDepth",
			     "innerWindowID", "nativeSymbol", "implementation", "column" } },
	[TABLE_MARKERS] = { "markers",
			    { "name", "startTime", "endTime", "phase", "category", "data" } },
	[TABLE_SYMBOLS] = { "nativeSymbols", { "libIndex", "address", "name", "functionSize" } },
};

/* The tables become members of @thread, or if they follow the stack table of @rest. */
static void tables_init(struct firefox_tables *tables, const struct firefox *firefox,
			json_t *thread, json_t *rest)
{
	*tables = (struct firefox_tables){
		.tracks = firefox->tracks,
		.strings = json_set_array(thread, "stringArray"),
		.stacks = g_array_new(FALSE, FALSE, sizeof(u32)),
		.stack_rows = firefox->stack_rows,
		.categories = firefox->categories,
	};
	for (enum firefox_table i = 0; i < TABLE_COUNT; i++) {
		tables->tables[i] =
			json_set_object(i < TABLE_MARKERS ? thread : rest, shapes[i].name);
		json_set_count(tables->tables[i], "length", 0);
		for (const char *const *column = shapes[i].columns; *column; column++)
			json_set_array(tables->tables[i], *column);
	}
}

static void tables_deinit(struct firefox_tables *tables)
{
	for (enum firefox_table i = 0; i < TABLE_COUNT; i++)
		table_deinit(&tables->rows[i]);
	interner_deinit(&tables->string_ids);
	array_for_each(u32, stack, tables->stacks)
		tables->stack_rows[*stack] = 0;
	g_array_unref(tables->stacks);
}

/* Adds a row for @id and returns its index. Takes over @values, an array in column order. */
static u32 row_add(struct firefox_tables *tables, enum firefox_table kind, u64 id, json_t *values)
{
	json_t *table = tables->tables[kind], *length = json_object_get(table, "length");
	u32 row = (u32)json_integer_value(length);

	for (size_t i = 0; shapes[kind].columns[i]; i++)
		json_array_append(json_object_get(table, shapes[kind].columns[i]),
				  json_array_get(values, i));
	json_decref(values);
	json_integer_set(length, row + 1);
	table_put(&tables->rows[kind], id, row + 1);
	return row;
}

/* The row for @id, or -1 if there is none yet. */
static int row_find(const struct firefox_tables *tables, enum firefox_table kind, u64 id)
{
	return (int)table_get(&tables->rows[kind], id) - 1;
}

static int string_add(struct firefox_tables *tables, const char *text)
{
	u32 id = interner_add_text(&tables->string_ids, text);

	if (id == json_array_size(tables->strings))
		json_array_append_new(tables->strings, json_name(text));
	return (int)id;
}

static json_t *integer_or_null(int value)
{
	return value < 0 ? json_null() : json_integer(value);
}

static enum firefox_category frame_category(const struct frames *frames, u32 id)
{
	const struct module *module = module_get(frames, frame_get(frames, id)->module);

	if (module->file_id)
		return CATEGORY_USER;
	if (g_str_equal(module->name, "[jit]"))
		return CATEGORY_JIT;
	return g_strv_contains((const char *[]){ "", "[unknown]", "[guest]", NULL }, module->name) ?
		       CATEGORY_OTHER :
		       CATEGORY_KERNEL;
}

/* The row of @module, or -1 for MODULE_NONE. A library's index is its module's id less one. */
static int resource_add(struct firefox_tables *tables, u32 module)
{
	const char *name = module_get(&tables->tracks->data->frames, module)->name;
	int row = row_find(tables, TABLE_RESOURCES, module);

	if (row >= 0 || module == MODULE_NONE)
		return row;
	return (int)row_add(
		tables, TABLE_RESOURCES, module,
		json_pack("[iini]", module - 1, string_add(tables, name), RESOURCE_LIBRARY));
}

static u32 function_add(struct firefox_tables *tables, const struct frame *frame)
{
	int name = string_add(tables, frame->function);
	u64 id = (u64)frame->module << 32 | (u32)name;
	json_t *files = json_object_get(tables->tables[TABLE_FUNCTIONS], "fileName");
	int row = row_find(tables, TABLE_FUNCTIONS, id);

	if (row < 0)
		row = (int)row_add(tables, TABLE_FUNCTIONS, id,
				   json_pack("[iinbbnn]", name, resource_add(tables, frame->module),
					     false, false));
	if (frame->file && json_is_null(json_array_get(files, (size_t)row)))
		json_array_set_new(files, (size_t)row,
				   json_integer(string_add(tables, frame->file)));
	return (u32)row;
}

static u32 frame_add(struct firefox_tables *tables, u32 id)
{
	const struct frames *frames = &tables->tracks->data->frames;
	const struct frame *frame = frame_get(frames, id);
	int row = row_find(tables, TABLE_FRAMES, id);

	if (row >= 0)
		return (u32)row;
	tables->categories[id] = (u8)frame_category(frames, id);
	return row_add(tables, TABLE_FRAMES, id,
		       json_pack("[iioiiiinnn]", function_add(tables, frame),
				 tables->categories[id], integer_or_null((int)frame->line ?: -1), 0,
				 -1, 0, 0));
}

/* Adds @stack and those of its callers that are new, and returns its row. */
static u32 stack_add(struct firefox_tables *tables, u32 stack)
{
	const struct stacks *stacks = &tables->tracks->stacks;
	u32 first = tables->stacks->len, end = first, *ids;

	for (u32 id = stack; id != STACK_EMPTY && !tables->stack_rows[id];
	     id = stacks_node(stacks, id).parent)
		end++;
	ids = (void *)g_array_set_size(tables->stacks, end)->data;
	for (u32 row = end, id = stack; row > first; id = stacks_node(stacks, id).parent) {
		tables->stack_rows[id] = row;
		ids[--row] = id;
	}
	for (u32 row = first; row < end; row++)
		frame_add(tables, stacks_node(stacks, ids[row]).frame);
	return tables->stack_rows[stack] - 1;
}

static void stack_table_print(FILE *out, const struct firefox_tables *tables)
{
	const struct stacks *stacks = &tables->tracks->stacks;
	const u32 *ids = (void *)tables->stacks->data;
	u32 count = tables->stacks->len;

	fprintf(out, ",\"stackTable\":{\"length\":%u,\"frame\":[", count);
	for (u32 i = 0; i < count; i++)
		json_print_count(
			out, (u32)row_find(tables, TABLE_FRAMES, stacks_node(stacks, ids[i]).frame),
			i + 1 < count ? "," : "],\"prefix\":[");
	for (u32 i = 0; i < count; i++) {
		const char *separator = i + 1 < count ? "," : "],\"category\":[";
		u32 parent = stacks_node(stacks, ids[i]).parent;

		if (parent == STACK_EMPTY)
			fprintf(out, "null%s", separator);
		else
			json_print_count(out, tables->stack_rows[parent] - 1, separator);
	}
	for (u32 i = 0; i < count; i++)
		json_print_count(out, tables->categories[stacks_node(stacks, ids[i]).frame],
				 i + 1 < count ? "," : "],\"subcategory\":[");
	for (u32 i = 0; i < count; i++)
		json_print_count(out, 0, i + 1 < count ? "," : "]},");
}

/* The marker is an instant unless @until_ns is after @from_ns. */
static void marker_add(struct firefox_tables *tables, const char *name, u64 from_ns, u64 until_ns)
{
	bool is_span = until_ns > from_ns;

	row_add(tables, TABLE_MARKERS, 0,
		json_pack("[ifoiin]", string_add(tables, name), share_of(from_ns, NS_PER_MS),
			  is_span ? json_real(share_of(until_ns, NS_PER_MS)) : json_null(), is_span,
			  CATEGORY_OTHER));
}

static double interval_ms(const struct dataset *data)
{
	const struct event_summary *event = summary_event(&data->summary, dataset_main_event(data));

	if (event->record.frequency_hz)
		return share_of(NS_PER_S / NS_PER_MS, event->record.frequency_hz);
	return event_is_time(event) && event->record.period ?
		       share_of(event->record.period, NS_PER_MS) :
		       1;
}

static json_t *meta_make(const struct tracks *tracks)
{
	const struct capture_summary *capture = summary_capture(&tracks->data->summary, 0);
	g_autofree char *system =
		g_strchomp(g_strconcat("Linux ", capture->machine.kernel_release, NULL));
	json_t *list = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
		json_array_append_new(list,
				      json_pack("{ss ss s[s]}", "name", categories[i].name, "color",
						categories[i].color, "subcategories", "Other"));
	return json_pack("{si si sf sI si so so so so si so s[] sb sb sb sb ss s{ss ss ss}}",
			 "version", GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION,
			 "interval", interval_ms(tracks->data), "startTime",
			 (json_int_t)(tracks->start_unix_ns / NS_PER_MS), "processType", 0,
			 "product", json_name(capture->setup.target), "arguments",
			 json_name(capture->setup.command_line), "oscpu", json_name(system),
			 "CPUName", json_name(capture->machine.cpu_model), "logicalCPUs",
			 capture->machine.cpu_count, "categories", list, "markerSchema",
			 "symbolicated", true, "symbolicationNotSupported", true,
			 "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox", true,
			 "importedFrom", "blip " BLIP_VERSION, "sampleUnits", "time", "ms",
			 "eventDelay", "ms", "threadCPUDelta", "ns");
}

/* Breakpad's ID is the build ID's first 16 bytes, read as a GUID, and an age of 0. */
static char *breakpad_id(const struct file_id *id)
{
	static const u8 order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < sizeof(order); i++)
		g_string_append_printf(text, "%02X", id->bytes[order[i]]);
	return g_string_free(g_string_append_c(text, '0'), FALSE);
}

static json_t *libraries_make(const struct dataset *data)
{
	const char *arch =
		architecture_name(summary_capture(&data->summary, 0)->machine.elf_machine);
	json_t *libraries = json_array();

	for (u32 id = MODULE_NONE + 1; id < data->frames.modules->len; id++) {
		const struct module *module = module_get(&data->frames, id);
		bool has_id = module->file_id && module->file_id->kind == FILE_ID_BUILD;
		g_autofree char *code_id = has_id ? file_id_hex(module->file_id) : NULL;
		g_autofree char *debug_id = has_id ? breakpad_id(module->file_id) : NULL;

		json_array_append_new(
			libraries,
			json_pack("{so so so so ss ss? ss}", "name", json_name(module->name),
				  "debugName", json_name(module->name), "path",
				  json_name(module->path), "debugPath", json_name(module->path),
				  "breakpadId", debug_id ?: "", "codeId", code_id, "arch", arch));
	}
	return libraries;
}

static void markers_add(struct firefox_tables *tables, u32 capture)
{
	const struct tracks *tracks = tables->tracks;
	const struct capture_events *capture_events =
		&summary_capture(&tracks->data->summary, capture)->capture_events;
	u64 base_ns = tracks_capture_ns(tracks, capture);

	array_for_each(const struct mark, mark, capture_events->marks)
		marker_add(tables, *mark->name ? mark->name : "Mark", base_ns + mark->time_ns, 0);
	array_for_each(const struct pause_span, pause, capture_events->pauses)
		marker_add(tables, "Paused", base_ns + pause->from_ns, base_ns + pause->until_ns);
	array_for_each(const struct loss_span, loss, capture_events->losses)
		marker_add(tables, loss_is_throttle(loss->cause) ? "Throttled" : "Lost samples",
			   base_ns + loss->from_ns, base_ns + loss->until_ns);
}

/* The profiler tells threads and processes apart by ID, so one that repeats gets a suffix. */
static json_t *id_make(struct table *taken, u32 id, u64 owner)
{
	if (!table_get(taken, id))
		table_put(taken, id, owner + 1);
	return table_get(taken, id) == owner + 1 ? json_sprintf("%u", id) :
						   json_sprintf("%u.%" PRIu64, id, owner);
}

static json_t *thread_make(struct firefox *firefox, const struct track *track, u32 number)
{
	const struct dataset *data = firefox->tracks->data;
	const struct thread_entry *thread = thread_get(&data->threads, track->thread);
	const struct process_entry *process = process_get(&data->threads, thread->process);
	bool is_main_event = track->event == dataset_main_event(data);
	g_autofree char *name =
		is_main_event ? g_strdup(thread->name) :
				g_strdup_printf("%s: %s", thread->name,
						summary_event(&data->summary, track->event)->name);

	return json_pack("{so so so so sb ss si sn si sn s[]}", "name", json_name(name),
			 "processName", json_name(process->name), "tid",
			 id_make(&firefox->tids, thread->tid, number), "pid",
			 id_make(&firefox->pids, process->pid, thread->process), "isMainThread",
			 is_main_event && thread->tid == process->pid, "processType", "default",
			 "registerTime", 0, "unregisterTime", "processStartupTime", 0,
			 "processShutdownTime", "pausedRanges");
}

static void ms_print(FILE *out, u64 time_ns, const char *separator)
{
	fprintf(out, "%" PRIu64 ".%06" PRIu64 "%s", time_ns / NS_PER_MS, time_ns % NS_PER_MS,
		separator);
}

static void weights_print(const struct firefox *firefox, const struct track *track)
{
	const struct summary *summary = &firefox->tracks->data->summary;
	bool is_time = event_is_time(summary_event(summary, track->event));
	u32 count = track->samples->len;

	if (!firefox->counts_weights) {
		fputs("\"weightType\": \"samples\", \"weight\": null", firefox->out);
		return;
	}
	fprintf(firefox->out, "\"weightType\": \"%s\", \"weight\": [",
		is_time ? "tracing-ms" : "samples");
	array_for_each(const struct track_sample, sample, track->samples)
		(is_time ? ms_print : json_print_count)(firefox->out, sample->weight,
							--count ? "," : "]");
}

/* Prints threadCPUDelta, without which the profiler draws no graph of a thread's activity. */
static void cpu_times_print(const struct firefox *firefox, const struct track *track)
{
	const struct dataset *data = firefox->tracks->data;
	u32 count = track->samples->len;

	if (!event_is_time(summary_event(&data->summary, track->event)) || data->options.wall)
		return;
	fputs("\"threadCPUDelta\": [", firefox->out);
	array_for_each(const struct track_sample, sample, track->samples)
		json_print_count(firefox->out, sample->weight, --count ? "," : "],\n");
}

/* Prints the samples directly, since they would take much memory as JSON values. */
static void samples_print(const struct firefox *firefox, struct firefox_tables *tables,
			  const struct track *track)
{
	FILE *out = firefox->out;
	u32 count = track->samples->len;

	fprintf(out, "\"samples\": {\"length\": %u, \"stack\": [", count);
	array_for_each(const struct track_sample, sample, track->samples)
		json_print_count(out, stack_add(tables, sample->stack),
				 --count ? "," : "],\n\"time\": [");
	count = track->samples->len;
	array_for_each(const struct track_sample, sample, track->samples)
		ms_print(out, sample->time_ns, --count ? "," : "],\n");
	cpu_times_print(firefox, track);
	weights_print(firefox, track);
	fputs("},\n", out);
}

static void thread_print(struct firefox *firefox, u32 number)
{
	const struct track *track = &g_array_index(firefox->tracks->all, struct track, number);
	json_auto_t *thread = thread_make(firefox, track, number);
	json_auto_t *rest = json_object();
	size_t flags = JSON_EMBED | JSON_COMPACT | JSON_ENSURE_ASCII;
	struct firefox_tables tables;

	tables_init(&tables, firefox, thread, rest);
	if (!table_get(&firefox->marked, track->capture))
		markers_add(&tables, track->capture);
	table_put(&firefox->marked, track->capture, 1);
	fputs(number ? ",\n{" : "\n{", firefox->out);
	samples_print(firefox, &tables, track);
	json_dumpf(thread, firefox->out, flags);
	stack_table_print(firefox->out, &tables);
	json_dumpf(rest, firefox->out, flags);
	fputc('}', firefox->out);
	tables_deinit(&tables);
}

static void *firefox_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return tracks_new(data);
}

static void firefox_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Tracks) tracks = aggregator;
	g_autofree u32 *stack_rows = g_new0(u32, tracks->stacks.nodes->len);
	g_autofree u8 *frame_categories = g_new0(u8, tracks->data->frames.all->len);
	struct firefox firefox = { out, tracks,
				   options->counts_weights || tracks->data->options.wall,
				   stack_rows, frame_categories };
	json_t *head = json_pack("{so so}", "meta", meta_make(tracks), "libs",
				 libraries_make(tracks->data));
	struct printer printer = { out, FORMAT_JSON };
	struct row_writer rows = rows_begin(&printer, head, "threads");

	for (u32 i = 0; i < tracks->all->len; i++)
		thread_print(&firefox, i);
	rows_end(&rows);
	table_deinit(&firefox.marked);
	table_deinit(&firefox.tids);
	table_deinit(&firefox.pids);
}

const struct exporter firefox_exporter = { "firefox", firefox_begin, firefox_end, GRAIN_SOURCE,
					   EXPORTS_WEIGHTS_ON_REQUEST };
