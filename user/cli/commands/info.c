// SPDX-License-Identifier: GPL-2.0-only
/* `blip info`: reads captures for their summary alone. */
#include "cli/commands/commands.h"
#include "cli/reading.h"
#include "output/writers.h"

static const struct option_spec specs[] = {
	{ "format", 0, "FORMAT", "text or json", option_format, 0, text_or_json },
	{},
};

static const struct usage usage = {
	.synopsis = "blip info [CAPTURE...] [--format text|json]",
	.description =
		"Says what was recorded, where, for how long, what was lost and when, and why\n"
		"the recording ended. The default capture is " CAPTURE_DEFAULT_PATH ".",
	.examples = "blip info\n"
		    "blip info --format json rank-*.blip",
};

bool info_command(char **argv, int *status, GError **error)
{
	struct printer out = printer_on_stdout();
	const struct option_group groups[] = { { "Options", specs, &out.format }, {} };
	char **operands = options_parse(argv, &usage, groups, error);
	g_auto(Reading) reading = reading_defaults();
	g_autoptr(Dataset) data = NULL;

	if (!operands)
		return false;
	data = reading_open(&reading, operands, GRAIN_FUNCTION, error);
	if (!data || !pass_skim(data, error))
		return false;
	(out.format == FORMAT_JSON ? info_write_json : info_write_text)(&out, data);
	return true;
}
