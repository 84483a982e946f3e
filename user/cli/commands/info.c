// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "output/info.h"

static const char *const format_names[] = { "text", "json", NULL };
static void (*const writers[])(const struct page *, const struct scan *) = {
	info_write_text,
	info_write_json,
};

static const struct option_spec specs[] = {
	{ "format", 0, "FORMAT", "text or json", option_choice, 0, format_names },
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

static bool info_run(int argc, char **argv, GError **error)
{
	int format = 0;
	const struct option_group groups[] = { { "Options", specs, &format }, {} };
	char **operands = options_parse(argc, argv, &usage, groups, error);
	struct page page = terminal_page();
	g_auto(Reading) reading;
	g_autoptr(Scan) scan = NULL;

	reading_init(&reading);
	if (!operands)
		return false;
	scan = reading_open(&reading, operands, GRAIN_FUNCTION, error);
	if (!scan)
		return false;
	scan->options.content = CONTENT_BOTH;
	scan_skim(scan);
	if (!scan_check(scan, error))
		return false;
	writers[format](&page, scan);
	return true;
}

int info_command(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	return info_run(argc, argv, &error) ? EXIT_SUCCESS : message_error(error);
}
