// SPDX-License-Identifier: GPL-2.0-only
/* `blip annotate`: its options, and how much of a function a terminal gets by default. */
#include <string.h>

#include "analyze/annotate/annotation.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/reading.h"
#include "cli/source_file_options.h"
#include "output/writers.h"

/* A terminal gets the whole of a function of up to this many instructions. */
#define TERMINAL_INSNS 60
#define TERMINAL_SHARE 0.01

struct settings {
	enum format format;
	int show;
	int syntax;
	double min_share; /* negative if not given */
	struct annotation_options annotation;
};

static const char *const show_names[] = { "both", "source", "assembly", NULL };
static const char *const syntax_names[] = { "att", "intel", NULL };

#define FIELD(member) offsetof(struct settings, member)

static const struct option_spec specs[] = {
	{ "function", 'f', "FUNCTION", "[MODULE:]NAME, with * and ?; default the hottest",
	  option_string, FIELD(annotation.function) },
	{ "format", 0, "FORMAT", "text (default) or json", option_format, FIELD(format),
	  text_or_json },
	{ "show", 0, "WHAT", "both (default), source or assembly", option_choice, FIELD(show),
	  show_names },
	{ "min-share", 0, "PERCENT",
	  "Leave out lighter lines and blocks; on a terminal\nthe default for a long function is 1",
	  option_percent, FIELD(min_share) },
	{ "syntax", 0, "SYNTAX", "Of x86 code: att (default) or intel", option_choice,
	  FIELD(syntax), syntax_names },
	{ "vmlinux", 0, "FILE", "The kernel's ELF image, for its code", option_string,
	  FIELD(annotation.vmlinux) },
	{},
};

static const struct usage usage = {
	.synopsis = "blip annotate [CAPTURE...] [--function NAME] [OPTIONS]",
	.description =
		"Shows a function's source and instructions with their samples, and what most\n"
		"likely caused them. The default capture is " CAPTURE_DEFAULT_PATH ".",
	.examples =
		"blip annotate\n"
		"blip annotate --function 'Parser::next' --show source\n"
		"blip annotate ci.blip --function libz.so.1:deflate --source-map /build=$HOME/src",
};

/* Also catches a function given as an operand, by habit from 'perf annotate main'. */
static bool operands_check(const struct settings *settings, char **operands, GError **error)
{
	if (settings->format == FORMAT_JSON &&
	    (settings->min_share >= 0 || settings->show != SHOW_BOTH))
		return fail_usage(
			error,
			"--format json always has everything; leave out --show and --min-share");
	for (; !settings->annotation.function && *operands; operands++)
		if (!strpbrk(*operands, "./") && !g_str_equal(*operands, "-") &&
		    !g_file_test(*operands, G_FILE_TEST_EXISTS))
			return fail(error,
				    "there is no capture %s; for a function, write --function %s",
				    *operands, *operands);
	return true;
}

static double min_share_choose(const struct settings *settings, const struct printer *out,
			       const struct annotation *annotation)
{
	u64 insns = 0;

	if (settings->min_share >= 0)
		return settings->min_share;
	array_for_each(struct code_range, range, annotation->code.ranges)
		array_for_each(struct insn, insn, range->insns)
			insns += insn->frame_count > 0;
	return out->width && insns > TERMINAL_INSNS ? TERMINAL_SHARE : 0;
}

static bool annotation_show(struct dataset *data, struct settings *settings, GArray *source_maps,
			    GError **error)
{
	g_autoptr(Sources) sources = sources_open(source_maps, data);
	g_autoptr(AddressProfile) profile = address_profile_new(data);
	g_autoptr(Annotation) annotation = NULL;
	struct printer out = printer_on_stdout();

	settings->annotation.sources = sources;
	settings->annotation.in_intel_syntax = settings->syntax;
	if (pass_run(data, AGGREGATORS(&profile->aggregator), error))
		annotation = annotation_new(profile, &settings->annotation, error);
	if (!annotation)
		return false;
	reading_warn(data);
	source_omissions_tell(sources);
	if (settings->format == FORMAT_JSON)
		annotation_write_json(&out, annotation);
	else
		annotation_write_text(&out, annotation, settings->show,
				      min_share_choose(settings, &out, annotation));
	return true;
}

bool annotate_command(char **argv, int *status, GError **error)
{
	struct settings settings = { .min_share = -1 };
	g_autoptr(GArray) source_maps = NULL;
	g_auto(Reading) reading = reading_defaults();
	const struct option_group groups[] = {
		{ "Options", specs, &settings },
		{ "Sources", source_specs, &source_maps },
		{ "Filters", filter_specs, &reading },
		{ "Names", symbol_specs, &reading },
		{},
	};
	g_autoptr(Dataset) data = NULL;
	char **operands = options_parse(argv, &usage, groups, error);

	if (!operands || !operands_check(&settings, operands, error))
		return false;
	data = reading_start(&reading, operands, GRAIN_FUNCTION, error);
	return data && annotation_show(data, &settings, source_maps, error);
}
