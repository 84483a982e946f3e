// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/trust/trust.h"
#include "base/clock.h"
#include "base/error.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "output/text/human.h"

#define MAPPED_ALLOCATION_SIZE (2 * MIB)
#define PROGRESS_DELAY_NS (300 * NS_PER_MS)
#define PROGRESS_PERIOD_NS (100 * NS_PER_MS)
#define BAR_WIDTH 30

#define FILTER_FIELD(member) offsetof(struct reading, filter.member)

static bool option_patterns(const struct option_spec *spec, void *field, const char *value,
			    GError **error)
{
	return option_strings(spec, field, value[strspn(value, ", ")] ? value : "", error);
}

static bool option_cpus(const struct option_spec *spec, void *field, const char *value,
			GError **error)
{
	struct filter *filter = field;

	filter->has_cpus = true;
	return cpu_list_parse(value, &filter->cpus, error);
}

const struct option_spec filter_specs[] = {
	{ "event", 'e', "NAME", "Only this event", option_string, offsetof(struct reading, event) },
	{ "process", 'p', "LIST", "Only these processes: PIDs or names, with * and ?",
	  option_patterns, FILTER_FIELD(processes.include) },
	{ "exclude-process", 0, "LIST", "All but these", option_patterns,
	  FILTER_FIELD(processes.exclude) },
	{ "thread", 't', "LIST", "Only these threads: TIDs or names", option_patterns,
	  FILTER_FIELD(threads.include) },
	{ "exclude-thread", 0, "LIST", "All but these", option_patterns,
	  FILTER_FIELD(threads.exclude) },
	{ "module", 'm', "LIST",
	  "Only frames of these modules, such as libc or\nkernel; other time goes to the nearest caller",
	  option_patterns, FILTER_FIELD(modules.include) },
	{ "exclude-module", 0, "LIST", "All but these, likewise", option_patterns,
	  FILTER_FIELD(modules.exclude) },
	{ "task", 0, "LIST", "Only these named tasks or frames", option_patterns,
	  FILTER_FIELD(tasks.include) },
	{ "cpus", 'C', "LIST", "Only these CPUs, such as 0,2-5", option_cpus,
	  offsetof(struct reading, filter) },
	{ "from", 0, "TIME", "Only from this long after the start, such as 1.5s", option_time,
	  FILTER_FIELD(from_ns) },
	{ "until", 0, "TIME", "Only until this long after the start", option_time,
	  FILTER_FIELD(until_ns) },
	{},
};

const struct option_spec symbol_specs[] = {
	{ "no-inline", 0, NULL, "Count inlined calls as their caller; faster", option_flag,
	  offsetof(struct reading, no_inline) },
	{ "sysroot", 0, "DIR", "Look for the recorded binaries below DIR", option_string,
	  offsetof(struct reading, sysroot) },
	{ "debug-dir", 0, "DIR", "Look for debug files in DIR too; may be repeated", option_strings,
	  offsetof(struct reading, debug_dirs) },
	{},
};

struct reading reading_defaults(void)
{
	struct reading reading = { .debug_dirs = g_ptr_array_new() };

	filter_init(&reading.filter);
	return reading;
}

void reading_deinit(struct reading *reading)
{
	g_ptr_array_unref(reading->debug_dirs);
	filter_deinit(&reading->filter);
	imports_deinit(&reading->imports);
}

static void progress_show(void *context, double done, u64 samples)
{
	static const char bar[BAR_WIDTH + 1] = "==============================";
	struct reading *reading = context;
	u64 now_ns = monotonic_ns();

	if (done >= 1) {
		status_hide();
		return;
	}
	if (now_ns - reading->started_ns < PROGRESS_DELAY_NS ||
	    now_ns - reading->drawn_ns < PROGRESS_PERIOD_NS)
		return;
	reading->drawn_ns = now_ns;
	status_show("Reading [%-*.*s] %2d%%  %s", BAR_WIDTH, (int)(done * BAR_WIDTH), bar,
		    (int)(100 * done), human_plural(samples, "sample").text);
}

const char *const *reading_paths(char **operands)
{
	static const char *const defaults[] = { CAPTURE_DEFAULT_PATH, NULL };

	return *operands ? (const char *const *)operands : defaults;
}

static void import_show(u64 size)
{
	status_show("Converting %s", human_size(size).text);
}

static void interrupt_ignore(int signal)
{
}

static bool is_pipe(const char *path)
{
	struct stat status;

	return !(g_str_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) &&
	       S_ISFIFO(status.st_mode);
}

bool reading_import(struct imports *imports, const char *const *paths, GError **error)
{
	/* Ignores the first Ctrl-C, which is meant for the perf that writes to the pipe. */
	const struct sigaction patient = { .sa_handler = interrupt_ignore,
					   .sa_flags = SA_RESTART | SA_RESETHAND };
	bool is_done = true;

	imports->progress = import_show;
	for (; *paths && is_done; paths++) {
		struct sigaction before;

		sigaction(SIGINT, is_pipe(*paths) ? &patient : NULL, &before);
		is_done = imports_add(imports, *paths, error);
		sigaction(SIGINT, &before, NULL);
	}
	status_hide();
	return is_done;
}

static void repeats_warn(const char *const *paths)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct stat status;

	for (; *paths; paths++)
		if (!stat(*paths, &status) &&
		    !g_hash_table_add(seen, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
							    (uintmax_t)status.st_ino)))
			message("%s is given more than once, and counts each time", *paths);
}

static bool reading_check(const struct reading *reading, char **operands, GError **error)
{
	struct stat status;

	if (reading->filter.from_ns >= reading->filter.until_ns)
		return fail_usage(error, "--until must be later than --from, and than the start");
	if (!*operands && stat(CAPTURE_DEFAULT_PATH, &status) && errno == ENOENT)
		return fail(error,
			    "there is no %s here; name a capture%s, or make one with 'blip record'",
			    CAPTURE_DEFAULT_PATH,
			    stat("perf.data", &status) ? "" : " such as perf.data");
	return true;
}

struct dataset *reading_open(struct reading *reading, char **operands, enum frame_grain grain,
			     GError **error)
{
	struct dataset_options options = {
		.paths = reading_paths(operands),
		.resolver = { .sysroot = reading->sysroot, .notices = &message_notices },
		.filter = &reading->filter,
		.event = reading->event,
		.grain = grain,
		.inlines = !reading->no_inline,
		.wall = reading->wall,
		.progress = { reading->writes_to_terminal ? NULL : progress_show, reading },
	};
	struct dataset *data;

	reading->imports.sysroot = reading->sysroot;
	if (!reading_check(reading, operands, error) ||
	    !reading_import(&reading->imports, options.paths, error))
		return NULL;
	options.resolver.imported_captures = reading->imports.imported_captures;
	g_ptr_array_add(reading->debug_dirs, NULL);
	options.resolver.debug_dirs = (const char *const *)reading->debug_dirs->pdata;
	reading->started_ns = monotonic_ns();
	/* Unless this is fixed, malloc() raises it, and keeps what large arrays have outgrown. */
	mallopt(M_MMAP_THRESHOLD, MAPPED_ALLOCATION_SIZE);
	data = dataset_open(&options, error);
	if (data)
		repeats_warn(options.paths);
	return data;
}

struct dataset *reading_start(struct reading *reading, char **operands, enum frame_grain grain,
			      GError **error)
{
	g_autoptr(Dataset) data = reading_open(reading, operands, grain, error);
	const struct capture_summary *first;

	if (!data || data->summary.events->len)
		return g_steal_pointer(&data);
	first = summary_capture(&data->summary, 0);
	if (first->state.wrapped)
		fail(error,
		     "--keep-last has overwritten what %s says of its events; record with a larger one",
		     first->path);
	else if (first->state.is_running)
		fail(error, "%s is incomplete: its recording has only just begun; try again",
		     first->path);
	else if (first->state.damaged_blocks)
		fail(error, "%s is damaged where it describes its events; copy or record it again",
		     first->path);
	else
		fail(error, "%s is incomplete: it ends before its first event; record again",
		     first->path);
	return NULL;
}

void reading_warn(const struct dataset *data)
{
	u32 event = dataset_main_event(data);
	const struct flaw *lost;
	struct trust trust;

	trust_init(&trust, data, event, NEED_SAMPLES);
	lost = &trust.flaws[FLAW_LOST];
	array_for_each(struct caveat, caveat, trust.caveats)
		if (caveat->kind == CAVEAT_INCOMPLETE || caveat->kind == CAVEAT_DAMAGED ||
		    caveat->kind == CAVEAT_ESTIMATE)
			message("%s", caveat->text);
	if (lost->samples)
		message("%s of the samples were lost because %s%s%s", human_share(lost->share).text,
			lost->why.cause, lost->why.remedy ? "; " : "", lost->why.remedy ?: "");
	if (!data->stats[event].all.samples && filter_is_set(data->options.filter))
		message("no samples pass the filters");
	trust_deinit(&trust);
}
