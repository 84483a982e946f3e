/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <sys/resource.h>

#include "base/account.h"
#include "record/signals.h"

/* A command to launch, perhaps several times. */
struct command {
	char **arguments;
	char **environment;
	const char *working_dir;
	const struct account *user; /* NULL to stay who blip is */
	const struct signals *signals;
	struct rlimit file_limit; /* as it was before blip raised its own */
	u64 timer_slack_ns;	  /* likewise: a real-time thread has none, and passes that on */

	pid_t pid; /* 0 while there is no process */
	int pidfd;
	int pause_state_fd; /* while it is held */
};

/* Forks, and holds the process before its exec. */
bool command_hold(struct command *command, GError **error);
/* Returns once the exec has happened. */
bool command_release(struct command *command, GError **error);
/* Waits for the process, which ends at once if it is still held, and returns its wait status. */
int command_reap(struct command *command);

/* Sets HOME, USER and LOGNAME to those of @command->user. */
void command_adopt_user(struct command *command);

int pidfd_new(pid_t pid);
