// SPDX-License-Identifier: GPL-2.0-only
/* `blip export`: checks the options against the format's traits, and runs its writer. */
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/source_file_options.h"
#include "output/export/export.h"
#include "output/export/hide_arguments.h"

struct settings {
	const char *format;
	const char *output;
	bool wall;
	bool no_source;
	bool command_line;
	struct export_options export;
};

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "format", 0, "FORMAT",
	  "html: one page to look at, which opens offline\n"
	  "folded: one line for each stack, for flame graphs\n"
	  "script: every sample, as 'perf script' prints it\n"
	  "pprof: for 'go tool pprof', Pyroscope and Parca\n"
	  "perf: a perf.data, with the stacks unwound\n"
	  "firefox: for the Firefox Profiler\n"
	  "speedscope: for speedscope\n"
	  "callgrind: for KCachegrind and callgrind_annotate",
	  option_string, FIELD(format), .choices_make = exporter_names },
	{ "output", 'o', "FILE", "Write there, not to standard output", option_string,
	  FIELD(output) },
	{ "weights", 0, NULL, "folded, firefox: count events or nanoseconds,\nnot samples",
	  option_flag, FIELD(export.counts_weights) },
	{ "wall", 0, NULL, "Running and waiting time together, in nanoseconds", option_flag,
	  FIELD(wall) },
	{ "lines", 0, NULL, "folded: add each frame's file and line", option_flag,
	  FIELD(export.shows_lines) },
	{ "raw-stacks", 0, NULL,
	  "script: add the registers and the stack's bytes,\nas recorded with --call-graph raw",
	  option_flag, FIELD(export.shows_raw_stacks) },
	{ "no-source", 0, NULL, "html: leave out the text of source files", option_flag,
	  FIELD(no_source) },
	{ "command-line", 0, NULL, "Give the recorded command's arguments, not only\nits program",
	  option_flag, FIELD(command_line) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip export [CAPTURE...] --format FORMAT [-o FILE] [OPTIONS]",
	.description =
		"Converts captures for other tools. Several are merged; the default is\n" CAPTURE_DEFAULT_PATH
		".",
	.examples = "blip export --format html -o profile.html\n"
		    "blip export --format folded | flamegraph.pl >flames.svg\n"
		    "blip export --format pprof -o cpu.pb.gz && go tool pprof -top cpu.pb.gz\n"
		    "blip export perf.data --format firefox -o profile.json\n"
		    "blip export --format script --raw-stacks --thread 4711 --until 10ms",
};

static bool options_check(const struct exporter *exporter, const struct export_options *options,
			  GError **error)
{
	if (options->shows_raw_stacks && !(exporter->traits & EXPORTS_RAW_STACKS))
		return fail_usage(error, "--raw-stacks needs --format script");
	if (options->shows_lines && !(exporter->traits & EXPORTS_LINES_ON_REQUEST))
		return fail_usage(error, "--lines needs --format folded");
	if (options->counts_weights && !(exporter->traits & EXPORTS_WEIGHTS_ON_REQUEST))
		return fail_usage(error, "--format %s always has the weights; leave out --weights",
				  exporter->name);
	return true;
}

static bool raw_stacks_check(const struct summary *summary, GError **error)
{
	pointers_for_each(const struct capture_summary, capture, summary->captures)
		if (capture->setup.call_graph == CALL_GRAPH_UNWIND)
			return fail(error,
				    "--raw-stacks: %s holds only the callers of each sample, as -g "
				    "stores them; record with --call-graph raw",
				    capture->path);
	return true;
}

static void omissions_tell(const struct exporter *exporter, const struct export_options *options,
			   const struct dataset *data)
{
	u32 event = dataset_main_event(data);

	if ((exporter->traits & EXPORTS_ONE_EVENT) && data->event == ALL_EVENTS &&
	    data->summary.events->len > 1)
		message("--format %s holds one event: this is %s; choose another with --event",
			exporter->name, summary_event(&data->summary, event)->name);
	if (options->shows_raw_stacks && data->stats[event].all.samples &&
	    !dataset_has_stacks(data, event))
		message("the samples have no stacks to show; record with --call-graph raw");
	reading_warn(data);
}

static bool export_write(const struct settings *settings, struct reading *reading,
			 GArray *source_maps, char **operands, GError **error)
{
	const struct exporter *exporter = exporter_find(settings->format, error);
	g_auto(Destination) destination = {};
	struct export_options options = settings->export;
	g_autoptr(Dataset) data = NULL;
	g_autoptr(Sources) sources = NULL;
	struct aggregator *aggregator;
	bool is_read;

	if (!exporter || !options_check(exporter, &settings->export, error))
		return false;
	if (source_maps && !(exporter->traits & EXPORTS_SOURCE))
		return fail_usage(error, "--source-map needs --format html");
	reading->writes_to_terminal =
		(!settings->output || g_str_equal(settings->output, "-")) && isatty(STDOUT_FILENO);
	reading->wall = settings->wall;
	data = reading_start(reading, operands, options.shows_lines ? GRAIN_LINE : exporter->grain,
			     error);
	if (!data || (options.shows_raw_stacks && !raw_stacks_check(&data->summary, error)))
		return false;
	if (!destination_open(&destination, settings->output, reading_paths(operands),
			      settings->export.shows_raw_stacks, error))
		return false;
	if ((exporter->traits & EXPORTS_BINARY) && isatty(fileno(destination.out)))
		return fail_usage(error,
				  "--format %s is no text; redirect it, or name a file with -o",
				  exporter->name);
	if (!settings->command_line)
		command_lines_hide(&data->summary);
	if ((exporter->traits & EXPORTS_SOURCE) && !settings->no_source)
		options.sources = sources = sources_open(source_maps, data);
	aggregator = exporter->begin(destination.out, data, &options);
	is_read = pass_run(data, AGGREGATORS(aggregator), error);
	exporter->end(destination.out, aggregator, &options);
	if (!is_read || !destination_commit(&destination, error))
		return false;
	omissions_tell(exporter, &settings->export, data);
	if (sources)
		source_omissions_tell(sources);
	return true;
}

bool export_command(char **argv, int *status, GError **error)
{
	struct settings settings = {};
	g_autoptr(GArray) source_maps = NULL;
	g_auto(Reading) reading = reading_defaults();
	const struct option_group groups[] = {
		{ "Options", specs, &settings },
		{ "Filters", filter_specs, &reading },
		{ "Names", symbol_specs, &reading },
		{ "Sources, for html", source_specs, &source_maps },
		{},
	};
	char **operands = options_parse(argv, &usage, groups, error);

	return operands && export_write(&settings, &reading, source_maps, operands, error);
}
