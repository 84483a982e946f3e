// SPDX-License-Identifier: GPL-2.0-only
/* `blip control`: sends one action to a running recording. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/reader.h"
#include "cli/commands/commands.h"
#include "cli/message.h"
#include "cli/options.h"
#include "record/plugins/regions/control_channel.h"

static bool operands_check(char **operands, const char *mark, int *verb, GError **error)
{
	if (!operands[0])
		return fail_usage(error, "control needs an action: pause, resume, mark or stop");
	*verb = text_choose(operands[0], control_verbs, "action", error);
	if (*verb < 0)
		return false;
	if (operands[1] && operands[2])
		return fail_usage(error, "control takes one action and one capture%s",
				  *verb == CONTROL_MARK ? "; name a mark with --name" : "");
	if (mark && *verb != CONTROL_MARK)
		return fail_usage(error, "--name goes only with 'blip control mark'");
	if (mark && strlen(mark) > CONTROL_MAX_MARK_LENGTH)
		return fail_usage(error, "a mark's name takes at most %d bytes",
				  CONTROL_MAX_MARK_LENGTH);
	return true;
}

bool control_command(char **argv, int *status, GError **error)
{
	static const struct usage usage = {
		.synopsis = "blip control pause|resume|mark|stop [CAPTURE]",
		.description =
			"Controls the recording that is writing CAPTURE (default " CAPTURE_DEFAULT_PATH
			").\n"
			"The action has taken effect when the command returns; after stop, the capture is whole.",
		.examples = "blip record --start-paused -p 1234 &\n"
			    "blip control resume\n"
			    "blip control mark --name 'cache is warm'\n"
			    "blip control stop",
	};
	static const struct option_spec specs[] = {
		{ "name", 0, "TEXT", "The name of a mark", option_string },
		{},
	};
	const char *mark = NULL;
	const struct option_group groups[] = { { "Options", specs, &mark }, {} };
	char **operands = options_parse(argv, &usage, groups, error);
	u32 paused = 0;
	int verb = 0;

	if (!operands || !operands_check(operands, mark, &verb, error) ||
	    !control_send(operands[1] ?: CAPTURE_DEFAULT_PATH, verb, mark, &paused, error))
		return false;
	if (verb == CONTROL_RESUME && paused)
		message("%u %s paused from inside, until the program itself resumes", paused,
			paused == 1 ? "process stays" : "processes stay");
	return true;
}
