// SPDX-License-Identifier: GPL-2.0-only
/* `blip diff`: its options, and the check of --fail-above. */
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "output/export/hide_arguments.h"
#include "output/text/diff.h"
#include "output/text/human.h"
#include "output/writers.h"

#define MOST_REGRESSIONS_TOLD 10

struct settings {
	enum format format;
	int by;
	const char *output;
	bool command_line;
	double fail_above; /* negative if not given */
	struct diff_options diff;
};

static const char *const by_names[] = { "function", "module", NULL };
static const char *const sort_names[] = { [DIFF_SELF] = "self", [DIFF_TOTAL] = "total", NULL };

static void (*const writers[])(const struct printer *, const struct diff *) = {
	[FORMAT_TEXT] = diff_write_text,
	[FORMAT_CSV] = diff_write_json,
	[FORMAT_JSON] = diff_write_json,
	[FORMAT_HTML] = diff_write_html,
};

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "format", 0, "FORMAT",
	  "text (default), csv, json, or html: a page with a\ndifferential flame graph",
	  option_format, FIELD(format), format_names },
	{ "output", 'o', "FILE", "Write there, not to standard output", option_string,
	  FIELD(output) },
	{ "command-line", 0, NULL,
	  "html: give the recorded commands' arguments, not\nonly their programs", option_flag,
	  FIELD(command_line) },
	{ "fail-above", 0, "PERCENT",
	  "Exit with 1 if the whole, the kernel or a\nfunction really grew by more than that",
	  option_growth, FIELD(fail_above) },
	{ "by", 0, "WHAT", "function (default) or module", option_choice, FIELD(by), by_names },
	{ "sort", 0, "MEASURE",
	  "self (default), or total: with callees; also what\n--fail-above judges", option_choice,
	  FIELD(diff.measure), sort_names },
	{ "limit", 'n', "N", "The first N rows, or with 0 all; on a terminal\nthe default is 30",
	  option_count, FIELD(diff.limit) },
	{ "confidence", 0, "PERCENT", "That all intervals hold at once; default 95", option_percent,
	  FIELD(diff.confidence) },
	{ "drift", 0, "PERCENT",
	  "How much the machine's speed varies between\ncaptures; default 3, or with --repeat what the\nruns suggest. 0 also allows for no load",
	  option_percent, FIELD(diff.drift) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip diff BEFORE AFTER [OPTIONS]",
	.description =
		"Compares two captures of the same work, also of different builds and rates, and\n"
		"tells real changes from noise. 'blip record --repeat 5' makes that more reliable.",
	.examples = "blip diff capture.blip.old capture.blip\n"
		    "blip diff main.blip branch.blip --fail-above 10\n"
		    "blip diff old.blip new.blip --format html -o changes.html\n"
		    "blip diff old.blip new.blip --sort total --exclude-module kernel --format csv",
};

static bool settings_check(const struct settings *settings, char **operands, GError **error)
{
	if (g_strv_length(operands) != DIFF_SIDES)
		return fail_usage(error, "name two captures: blip diff BEFORE AFTER");
	if (settings->diff.confidence < 0.5 || settings->diff.confidence > 0.99999)
		return fail_usage(error,
				  "--confidence is a percentage from 50 to 99.999, such as 99");
	return true;
}

static bool diff_show(const struct diff *diff, const struct settings *settings, struct printer out,
		      char **operands, GError **error)
{
	g_auto(Destination) destination = {};

	if (!destination_open(&destination, settings->output, (const char *const *)operands, false,
			      error))
		return false;
	out.file = destination.out;
	out.format = settings->format;
	if (settings->format != FORMAT_TEXT)
		pointers_for_each(const char, caveat, diff->caveats)
			message("%s", caveat);
	writers[settings->format](&out, diff);
	return destination_commit(&destination, error);
}

static void regression_tell(const struct diff *diff, const char *name, const struct change *change,
			    double growth, u32 *count)
{
	g_autofree char *text = NULL;

	if (!diff_is_regression(diff, change, growth) || ++*count > MOST_REGRESSIONS_TOLD)
		return;
	text = change_describe(diff, change);
	message("%s: %s", name, text);
}

static bool regressions_check(const struct diff *diff, double growth, GError **error)
{
	u32 count = 0;

	/* A mistyped filter must not turn the check off. */
	if (!diff->rows->len)
		return fail(error,
			    "no samples pass the filters, so --fail-above has nothing to judge");
	regression_tell(diff, "the whole", &diff->whole.change, growth, &count);
	if (diff->has_kernel)
		regression_tell(diff, "the kernel", &diff->kernel.change, growth, &count);
	array_for_each(struct diff_row, row, diff->rows)
		regression_tell(diff, row->match.name, &row->values[diff->options.measure].change,
				growth, &count);
	return !count || fail(error, "%s above %g%% (--fail-above)",
			      human_plural(count, "regression").text, 100 * growth);
}

static bool diff_make(struct settings *settings, struct reading *reading, char **operands,
		      GError **error)
{
	char *paths[DIFF_SIDES][2] = { { operands[DIFF_BEFORE] }, { operands[DIFF_AFTER] } };
	struct printer out = settings->output ? (struct printer){} : printer_on_stdout();
	g_autoptr(Dataset) before =
		reading_start(reading, paths[DIFF_BEFORE], GRAIN_FUNCTION, error);
	g_autoptr(Dataset) after =
		before ? reading_start(reading, paths[DIFF_AFTER], GRAIN_FUNCTION, error) : NULL;
	g_autoptr(Diff) diff = NULL;

	if (settings->diff.limit == LIMIT_UNSET)
		settings->diff.limit =
			out.width && settings->format == FORMAT_TEXT ? TERMINAL_LIMIT : 0;
	if (after && settings->format == FORMAT_HTML && !settings->command_line) {
		command_lines_hide(&before->summary);
		command_lines_hide(&after->summary);
	}
	diff = after ? diff_new(before, after, &settings->diff, error) : NULL;
	return diff &&
	       pass_run(before, AGGREGATORS(&diff->sides[DIFF_BEFORE].profile->aggregator),
			error) &&
	       pass_run(after, AGGREGATORS(&diff->sides[DIFF_AFTER].profile->aggregator), error) &&
	       diff_compare(diff, error) && diff_show(diff, settings, out, operands, error) &&
	       (settings->fail_above < 0 || regressions_check(diff, settings->fail_above, error));
}

bool diff_command(char **argv, int *status, GError **error)
{
	struct settings settings = {
		.fail_above = -1,
		.diff = { .confidence = DIFF_DEFAULT_CONFIDENCE,
			  .drift = DIFF_DEFAULT_DRIFT,
			  .limit = LIMIT_UNSET },
	};
	g_auto(Reading) reading = reading_defaults();
	const struct option_group groups[] = {
		{ "Options", specs, &settings },
		{ "Filters", filter_specs, &reading },
		{ "Names", symbol_specs, &reading },
		{},
	};
	char **operands = options_parse(argv, &usage, groups, error);

	if (!operands || !settings_check(&settings, operands, error))
		return false;
	settings.diff.by_module = settings.by;
	reading.no_inline |= settings.diff.by_module;
	return diff_make(&settings, &reading, operands, error);
}
