// SPDX-License-Identifier: GPL-2.0-only
/* Writes the Firefox Profiler's processed format, with a thread for each thread and event. */
#include "output/export/export.h"
#include "output/export/firefox_tables.h"
#include "output/json/rows.h"
#include "output/text/human.h"

/* Of the processed format, which the profiler upgrades when it loads, and of Gecko's below it. */
#define PROCESSED_VERSION 49
#define GECKO_VERSION 24

struct firefox {
	FILE *out;
	const struct tracks *tracks;
	bool counts_weights;
	struct table marked; /* the captures whose markers some thread has */
	struct table tids;   /* those that a thread has taken */
	struct table pids;   /* to 1 + the process that has taken it */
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
		firefox_marker_add(tables, *mark->name ? mark->name : "Mark",
				   base_ns + mark->time_ns, 0);
	array_for_each(const struct pause_span, pause, capture_events->pauses)
		firefox_marker_add(tables, "Paused", base_ns + pause->from_ns,
				   base_ns + pause->until_ns);
	array_for_each(const struct loss_span, loss, capture_events->losses)
		firefox_marker_add(tables,
				   loss_is_throttle(loss->cause) ? "Throttled" : "Lost samples",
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

/* Without it the profiler draws no graph of a thread's activity. */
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

/* The samples are printed as they come, since they would be large as a tree. */
static void samples_print(const struct firefox *firefox, struct firefox_tables *tables,
			  const struct track *track)
{
	FILE *out = firefox->out;
	u32 count = track->samples->len;

	fprintf(out, "\"samples\": {\"length\": %u, \"stack\": [", count);
	array_for_each(const struct track_sample, sample, track->samples)
		json_print_count(out, firefox_stack_add(tables, sample->stack),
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
	struct firefox_tables tables;

	firefox_tables_init(&tables, firefox->tracks, thread);
	if (!table_get(&firefox->marked, track->capture))
		markers_add(&tables, track->capture);
	table_put(&firefox->marked, track->capture, 1);
	fputs(number ? ",\n{" : "\n{", firefox->out);
	samples_print(firefox, &tables, track);
	json_dumpf(thread, firefox->out, JSON_EMBED | JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('}', firefox->out);
	firefox_tables_deinit(&tables);
}

static void *firefox_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return tracks_new(data);
}

static void firefox_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Tracks) tracks = aggregator;
	struct firefox firefox = { out, tracks,
				   options->counts_weights || tracks->data->options.wall };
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
