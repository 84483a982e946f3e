// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/reader.h"
#include "cli/options.h"
#include "cli/record_options.h"
#include "event/catalog.h"
#include "preset/builtin_presets.h"
#include "record/source/source_table.h"
#include "record/target.h"

#define MAX_FREQUENCY (NS_PER_S / RECORD_MIN_INTERVAL_NS)
#define MAX_INTERVAL_NS (3600 * NS_PER_S)
#define MIN_BUFFER_SIZE (64 * KIB)
#define MAX_BUFFER_SIZE GIB

#define OPTION(member) offsetof(struct record_options, member)
#define SETTING(member) OPTION(settings.member)
/* The offset for a setter that takes the whole struct record_options. */
#define WHOLE 0

static bool pids_set(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(value, ", \t\n", 0);
	GArray **pids = field;
	guint before;

	if (!*pids)
		*pids = g_array_new(FALSE, FALSE, sizeof(u32));
	before = (*pids)->len;
	for (char **word = words; *word; word++) {
		u64 pid;

		if (!**word)
			continue;
		if (!g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &pid, NULL))
			return fail_usage(error, "'%s' is not a PID; give numbers, as in -p 12,34",
					  *word);
		g_array_append_vals(*pids, &(u32){ (u32)pid }, 1);
	}
	return (*pids)->len > before || fail_usage(error, "no PID is given; write it as -p 12,34");
}

static bool cpus_set(const struct option_spec *spec, void *field, const char *value, GError **error)
{
	struct record_options *options = field;

	options->settings.cpus = &options->cpus;
	return cpu_list_parse(value, &options->cpus, error);
}

static bool events_set(const struct option_spec *spec, void *field, const char *value,
		       GError **error)
{
	return event_list_parse(field, value, error);
}

static bool source_set(const struct option_spec *spec, void *field, const char *value,
		       GError **error)
{
	g_auto(GStrv) names = source_names();
	int index = text_choose(value, (const char *const *)names, "source", error);
	char **source = field;

	g_free(*source);
	*source = index > 0 ? g_strdup(names[index]) : NULL;
	return index >= 0;
}

static bool frequency_set(const struct option_spec *spec, void *field, const char *value,
			  GError **error)
{
	u64 *hz = field;

	return frequency_parse(value, hz, error) &&
	       ((*hz && *hz <= MAX_FREQUENCY) ||
		fail_usage(error, "'%s' is out of range; give 1 to %" PRIu64 " samples a second",
			   value, MAX_FREQUENCY));
}

static bool interval_set(const struct option_spec *spec, void *field, const char *value,
			 GError **error)
{
	u64 *ns = field;

	return time_parse(value, ns, error) &&
	       ((*ns >= RECORD_MIN_INTERVAL_NS && *ns <= MAX_INTERVAL_NS) ||
		fail_usage(error, "'%s' is out of range; give 1us to 1h", value));
}

static bool length_set(const struct option_spec *spec, void *field, const char *value,
		       GError **error)
{
	return time_parse(value, field, error) &&
	       (*(u64 *)field || fail_usage(error, "the time must be more than 0"));
}

static bool positive_set(const struct option_spec *spec, void *field, const char *value,
			 GError **error)
{
	return count_parse(value, field, error) &&
	       (*(u64 *)field || fail_usage(error, "the number must be at least 1"));
}

static bool size_at_least(const char *value, u64 *size, u64 least, GError **error)
{
	return size_parse(value, size, error) &&
	       (*size >= least || fail_usage(error, "'%s' is too small; give at least %" PRIu64 "K",
					     value, least / KIB));
}

static bool data_limit_set(const struct option_spec *spec, void *field, const char *value,
			   GError **error)
{
	return size_at_least(value, field, CAPTURE_MIN_LIMIT, error);
}

static bool keep_last_set(const struct option_spec *spec, void *field, const char *value,
			  GError **error)
{
	return size_at_least(value, field, CAPTURE_MIN_WRAP_LIMIT, error);
}

static bool buffer_size_set(const struct option_spec *spec, void *field, const char *value,
			    GError **error)
{
	return size_at_least(value, field, MIN_BUFFER_SIZE, error) &&
	       (*(u64 *)field <= MAX_BUFFER_SIZE ||
		fail_usage(error, "'%s' is too large; give at most 1G", value));
}

static bool stack_size_parse(const char *value, u32 *stack_size, GError **error)
{
	u64 size;

	if (!size_parse(value, &size, error))
		return false;
	if (size > SAMPLE_MAX_STACK_SIZE)
		return fail_usage(error,
				  "'%s' is too large; give up to %u, or 0 for the whole stack",
				  value, SAMPLE_MAX_STACK_SIZE);
	*stack_size = (u32)size;
	return true;
}

static bool stack_size_set(const struct option_spec *spec, void *field, const char *value,
			   GError **error)
{
	struct record_settings *settings = field;

	settings->has_stack_size_option = true;
	return stack_size_parse(value, &settings->stack_size, error);
}

static const char *const call_graph_names[] = { "unwind", "raw", "dwarf", "fp", NULL };

static bool call_graph_set(const struct option_spec *spec, void *field, const char *value,
			   GError **error)
{
	static const enum call_graph kinds[] = { CALL_GRAPH_UNWIND, CALL_GRAPH_RAW, CALL_GRAPH_RAW,
						 CALL_GRAPH_FP };
	struct record_options *options = field;
	const char *comma = strchrnul(value, ',');
	g_autofree char *name = g_strndup(value, (gsize)(comma - value));
	int index = text_choose(name, spec->choices, "kind of call graph", error);

	if (index < 0)
		return false;
	options->settings.call_graph = kinds[index];
	options->has_call_graph_size = *comma;
	if (*comma && kinds[index] == CALL_GRAPH_FP)
		return fail_usage(error, "fp copies no stack, so it takes no size; leave out '%s'",
				  comma);
	return !*comma || stack_size_parse(comma + 1, &options->call_graph_size, error);
}

static bool min_wait_set(const struct option_spec *spec, void *field, const char *value,
			 GError **error)
{
	struct record_options *options = field;

	options->settings.context_switches = options->has_min_wait = true;
	return time_parse(value, &options->settings.min_wait_ns, error);
}

static const struct option_spec target_specs[] = {
	{ "all", 'a', NULL, "The whole system", option_flag, SETTING(system_wide) },
	{ "pid", 'p', "PID,...", "Running processes, with their threads and children", pids_set,
	  SETTING(pids) },
	{ "cgroup", 0, "PATH", "The tasks in a cgroup (version 2) and below it", option_string,
	  SETTING(cgroup) },
	{ "cpus", 0, "LIST", "Only on these CPUs, such as 0,2-5", cpus_set, WHOLE },
	{ "no-follow-child", 0, NULL, "Leave child processes out", option_flag,
	  SETTING(no_follow_child) },
	{ "working-dir", 0, "DIR", "Run the command in DIR", option_string, SETTING(working_dir) },
	{ "user", 0, "USER", "Run the command as USER", option_string, SETTING(user) },
	{ "repeat", 0, "N", "Run the command N times, into one capture", positive_set,
	  SETTING(repeat) },
	{},
};

static const struct option_spec sample_specs[] = {
	{ "analysis", 0, "NAME|FILE",
	  "hotspots, exploration, concurrency, waits, or a file\nlike 'blip list --analysis NAME'; other options win",
	  option_string, OPTION(analysis), .choices_make = builtin_preset_names },
	{ "event", 'e', "EVENT,...",
	  "EVENT[:sa=N][:u][:k][:p], as in 'blip list'. By\ndefault cycles, or CPU time without a PMU",
	  events_set, SETTING(events), .choices_make = catalog_names },
	{ "frequency", 'F', "HZ", "Samples a second (default 4000)", frequency_set,
	  OPTION(frequency_hz) },
	{ "interval", 0, "TIME", "Time between samples, from 10us", interval_set,
	  SETTING(interval_ns) },
	{ "expect-duration", 0, "TIME", "Pick the interval that suits a run this long", length_set,
	  OPTION(expected_ns) },
	{ "stacks", 'g', NULL, "Call stacks: unwind them, and store only the callers", option_flag,
	  OPTION(wants_stacks) },
	{ "call-graph", 0, "KIND[,BYTES]",
	  "unwind, as -g; raw (or dwarf) stores the stack's bytes,\nwith the program's data; fp walks frame pointers.\nBYTES limits what is read of each stack",
	  call_graph_set, WHOLE, call_graph_names },
	{ "stack-size", 0, "BYTES", "As --call-graph raw,BYTES; 0 is the whole stack",
	  stack_size_set, OPTION(settings) },
	{ "context-switches", 0, NULL, "Also record when threads wait, and for what", option_flag,
	  SETTING(context_switches) },
	{ "min-wait", 0, "TIME", "The same, but leave out waits shorter than TIME", min_wait_set,
	  WHOLE },
	{ "count-calls", 0, "FUNCTION,...",
	  "Count their calls exactly: [MODULE:]NAME, with * and ?.\nNeeds root", option_strings,
	  OPTION(counted) },
	{ "source", 0, "NAME", "auto (default), pmu, shared, timer or driverless", source_set,
	  OPTION(source), .choices_make = source_names },
	{ "take-pmu", 0, NULL,
	  "Turn the NMI watchdog off meanwhile, to free the\ncounters for --source pmu on x86-64",
	  option_flag, SETTING(take_pmu) },
	{},
};

static const struct option_spec capture_specs[] = {
	{ "output", 'o', "FILE",
	  "Default " CAPTURE_DEFAULT_PATH
	  "; an existing one is kept as\nFILE.old. %h is the host, %p blip's PID, %r the rank.\n- is standard output",
	  option_string, SETTING(output) },
	{ "start-paused", 0, NULL,
	  "Sample nothing until 'blip control resume', or until the\nprogram resumes", option_flag,
	  SETTING(start_paused) },
	{ "duration", 0, "TIME", "Stop recording after TIME", length_set, SETTING(duration_ns) },
	{ "data-limit", 0, "SIZE", "Stop recording before the capture exceeds SIZE", data_limit_set,
	  SETTING(data_limit) },
	{ "keep-last", 0, "SIZE", "Record on, and keep the newest SIZE bytes", keep_last_set,
	  SETTING(keep_last) },
	{ "buffer-size", 0, "SIZE", "Each CPU's ring, rounded down to a power of two",
	  buffer_size_set, SETTING(buffer_size) },
	{ "workers", 0, "N", "Threads that drain the rings (default: by CPUs and rate)",
	  positive_set, SETTING(workers) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip record [OPTIONS] -- COMMAND...\n"
		    "blip record [OPTIONS] -p PID[,PID...]\n"
		    "blip record [OPTIONS] -a [-- COMMAND...]",
	.description =
		"Samples a command, running processes or the whole system into a capture, until the\n"
		"target exits or Ctrl-C. It passes on the command's exit status. Times are written\n"
		"10us, 5ms, 2s, 15m, and sizes 512, 64K, 100M.",
	.examples = "blip record -g -- ./solver input.dat\n"
		    "blip record --analysis exploration -- ./solver input.dat\n"
		    "sudo blip record -g --count-calls 'solve,libm:pow*' -- ./solver input.dat\n"
		    "blip record -p 1234 --duration 15m --data-limit 100M\n"
		    "blip record --interval 20us --repeat 10 -- ./short-program\n"
		    "sudo blip record -a -g --keep-last 500M",
	.takes_command = true,
};

bool record_option_set(struct record_options *options, const char *name, const char *value,
		       GError **error)
{
	const struct option_spec *spec = sample_specs;

	while (!g_str_equal(spec->name, name))
		spec++;
	return spec->set(spec, (char *)options + spec->offset, value, error);
}

bool record_options_parse(struct record_options *options, char **argv, GError **error)
{
	const struct option_group groups[] = {
		{ "What to record", target_specs, options },
		{ "Samples", sample_specs, options },
		{ "The capture", capture_specs, options },
		{},
	};
	g_autofree char *arguments = arguments_quote(argv);
	char **operands;

	*options = (struct record_options){
		.settings.output = CAPTURE_DEFAULT_PATH,
		.command_line = g_strconcat("blip ", arguments, NULL),
	};
	operands = options_parse(argv, &usage, groups, error);
	if (!operands)
		return false;
	options->settings.command = *operands ? operands : NULL;
	options->settings.command_line = options->command_line;
	options->settings.source = options->source;
	return true;
}

void record_options_deinit(struct record_options *options)
{
	g_clear_pointer(&options->settings.pids, g_array_unref);
	g_clear_pointer(&options->counted, g_ptr_array_unref);
	call_sites_deinit(&options->call_sites);
	g_clear_pointer(&options->metrics, metric_plan_free);
	g_clear_pointer(&options->preset, preset_free);
	g_free(options->source);
	g_free(options->output);
	g_free(options->command_line);
}
