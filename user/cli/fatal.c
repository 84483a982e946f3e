// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/types.h"
#include "cli/fatal.h"

static void exit_saying(const char *text)
{
	G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, text, strlen(text));

	_exit(EXIT_FAILURE);
}

/* GLib ends the program right after the allocation that failed, so errno still tells. */
static void exit_if_exhausted(void)
{
	if (errno == ENOMEM)
		exit_saying(
			"blip: out of memory; allow it more, or read less at once with --from and --until\n");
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

static void bus_error_take(int signal, siginfo_t *info, void *unused)
{
	if (info->si_code == BUS_ADRERR)
		exit_saying(
			"blip: a binary or an archive was cut short, or its disk failed, while it was being read; try again\n");
	raise(signal);
}

void fatal_watch(void)
{
	const struct sigaction on_abort = { .sa_handler = abort_take, .sa_flags = SA_RESETHAND };
	const struct sigaction on_bus_error = { .sa_sigaction = bus_error_take,
						.sa_flags = SA_RESETHAND | SA_SIGINFO };

	g_log_set_default_handler(error_log, NULL);
	sigaction(SIGABRT, &on_abort, NULL);
	sigaction(SIGBUS, &on_bus_error, NULL);
}
