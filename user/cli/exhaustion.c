// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/types.h"
#include "cli/exhaustion.h"

/* GLib ends the program right after the allocation that failed, so errno still tells. */
static void exit_if_exhausted(void)
{
	static const char text[] =
		"blip: out of memory; allow it more, or read less at once with --from and --until\n";

	if (errno == ENOMEM) {
		G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, text, sizeof(text) - 1);

		_exit(EXIT_FAILURE);
	}
}

static void error_log(const char *domain, GLogLevelFlags level, const char *text, void *unused)
{
	if (level & G_LOG_LEVEL_ERROR)
		exit_if_exhausted();
	g_log_default_handler(domain, level, text, unused);
}

/* Where no memory is left even for its message, GLib aborts. */
static void abort_take(int signal)
{
	exit_if_exhausted();
	raise(signal);
}

void exhaustion_watch(void)
{
	const struct sigaction action = { .sa_handler = abort_take, .sa_flags = SA_RESETHAND };

	g_log_set_default_handler(error_log, NULL);
	sigaction(SIGABRT, &action, NULL);
}
