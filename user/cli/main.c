// SPDX-License-Identifier: GPL-2.0-only
/* The table of commands, and the entry point that picks one and turns its error into a message. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/running_file.h"
#include "base/safe_path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/fatal.h"
#include "cli/message.h"
#include "cli/options.h"

struct command {
	const char *name;
	command_run *run;
	const char *summary;
	const char *memory_remedy; /* advice for when it runs out of memory, or NULL */
};

#define READ_LESS "read less at once with --from and --until"

static const struct command commands[] = {
	{ "record", record_command, "Sample a command, running processes or the whole system" },
	{ "report", report_command, "Show where the time went", READ_LESS },
	{ "annotate", annotate_command, "Show the samples in the source and code of a function",
	  READ_LESS },
	{ "diff", diff_command, "Compare two captures", READ_LESS },
	{ "export", export_command, "Convert a capture for other tools", READ_LESS },
	{ "info", info_command, "Say what a capture holds" },
	{ "list", list_command, "List the events that can be sampled" },
	{ "control", control_command, "Pause, resume, mark or stop a running recording" },
	{ "archive", archive_command, "Pack a capture with its binaries, for another machine" },
	{ "doctor", doctor_command, "Say what this machine offers, and test it" },
	{},
};

static void overview_print(FILE *out)
{
	fputs("blip is a sampling CPU profiler for Linux.\n\n"
	      "Usage:\n  blip COMMAND [OPTIONS]\n\nCommands:\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-9s %s\n", command->name, command->summary);
	fputs("\n'blip COMMAND --help' has the options of each, with examples.\n", out);
}

static int command_start(char **argv)
{
	g_autoptr(GError) error = NULL;
	const char *nearest = NULL;
	int status = EXIT_SUCCESS;

	for (const struct command *command = commands; command->name; command++) {
		size_t distance = text_distance(argv[0], command->name);

		if (!distance) {
			fatal_advise(command->memory_remedy);
			return command->run(argv, &status, &error) ? status : message_error(error);
		}
		if (!nearest && text_is_near(argv[0], distance))
			nearest = command->name;
	}
	if (nearest)
		message("unknown command '%s'; did you mean '%s'?", argv[0], nearest);
	else
		message("unknown %s '%s'; see 'blip --help'",
			argv[0][0] == '-' ? "option" : "command", argv[0]);
	return EXIT_USAGE;
}

static int arguments_run(int argc, char **argv)
{
	static const char *const help_words[] = { "help", "--help", "-h", NULL };
	static const char *const version_words[] = { "version", "--version", "-V", NULL };

	if (argc < 1) {
		overview_print(stderr);
		return EXIT_USAGE;
	}
	if (g_strv_contains(version_words, argv[0])) {
		puts("blip " BLIP_VERSION);
		return EXIT_SUCCESS;
	}
	if (g_str_equal(argv[0], COMPLETION_OPTION)) {
		for (const struct command *command = commands; command->name; command++)
			printf("%s\t%s\n", command->name, command->summary);
		return EXIT_SUCCESS;
	}
	if (!g_strv_contains(help_words, argv[0]))
		return command_start(argv);
	if (argc > 1)
		return command_start((char *[]){ argv[1], "--help", NULL });
	overview_print(stdout);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	int status;

	fatal_watch();
	if (!running_file_check(STDOUT_FILENO)) {
		message("cannot write to standard output: %s", safe_path_strerror(errno));
		return EXIT_FAILURE;
	}
	status = arguments_run(argc - 1, argv + 1);
	if ((fflush(stdout) || ferror(stdout)) && status == EXIT_SUCCESS) {
		message("cannot write to standard output: %s", g_strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}
