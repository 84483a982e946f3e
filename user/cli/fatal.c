// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shortage.h"
#include "base/types.h"
#include "cli/fatal.h"

static const char *memory_remedy;

/* Takes no memory and no lock. If threads fail together, the first prints and the rest wait. */
G_GNUC_NORETURN static void exit_saying(const char *text, const char *remedy)
{
	static atomic_flag is_ending = ATOMIC_FLAG_INIT;
	G_GNUC_UNUSED ssize_t written;
	char line[256];

	while (atomic_flag_test_and_set(&is_ending))
		pause();
	shortage_undo();
	snprintf(line, sizeof(line), "blip: %s%s%s\n", text, remedy ? ", or " : "", remedy ?: "");
	written = write(STDERR_FILENO, line, strlen(line));
	_exit(EXIT_FAILURE);
}

void fatal_out_of_memory(void)
{
	exit_saying("out of memory; allow it more", memory_remedy);
}

void fatal_advise(const char *remedy)
{
	memory_remedy = remedy;
}

static void shortage_take(void)
{
	GError *error = NULL;

	shortage_check(&error);
	exit_saying(error->message, NULL);
}

/* GLib ends the program right after the allocation that failed, so errno is still ENOMEM. */
static void exit_if_exhausted(void)
{
	if (errno == ENOMEM)
		fatal_out_of_memory();
}

static void error_log(const char *domain, GLogLevelFlags level, const char *text, void *unused)
{
	if (level & G_LOG_LEVEL_ERROR)
		exit_if_exhausted();
	g_log_default_handler(domain, level, text, unused);
}

/* Handles SIGABRT, since GLib aborts where no memory is left even for its message. */
static void abort_take(int signal)
{
	exit_if_exhausted();
	raise(signal);
}

static void bus_error_take(int signal, siginfo_t *info, void *unused)
{
	if (info->si_code == BUS_ADRERR)
		exit_saying(
			"a binary or an archive was cut short, or its disk failed, while it was being read; try again",
			NULL);
	raise(signal);
}

void fatal_watch(void)
{
	const struct sigaction on_abort = { .sa_handler = abort_take, .sa_flags = SA_RESETHAND };
	const struct sigaction on_bus_error = { .sa_sigaction = bus_error_take,
						.sa_flags = SA_RESETHAND | SA_SIGINFO };

	shortage_set_handler(shortage_take);
	g_log_set_default_handler(error_log, NULL);
	sigaction(SIGABRT, &on_abort, NULL);
	sigaction(SIGBUS, &on_bus_error, NULL);
}
