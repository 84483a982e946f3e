/* SPDX-License-Identifier: GPL-2.0-only */
/* Forks the command to be profiled, and holds it before its exec until the counters are ready. */
#pragma once

#include <sys/resource.h>

#include "base/account.h"
#include "record/settings.h"
#include "record/signals.h"

struct command {
	const struct record_settings *settings;
	struct signals *signals;
	struct account user; /* who runs it */
	char **environment;
	struct rlimit file_limit; /* as it was before blip raised its own */
	u64 timer_slack_ns;	  /* blip's at the start: a real-time thread's child has none */

	pid_t pid; /* 0 while there is no process */
	int pidfd;
	int release_fd; /* while it is held */
};

/* Call it before blip changes its own limits. The settings need not have a command. */
void command_init(struct command *command, const struct record_settings *settings,
		  struct signals *signals);
void command_deinit(struct command *command);
/* Finds the user, and makes the environment. */
bool command_prepare(struct command *command, GError **error);

/* Forks, and holds the process before its exec. It can be done again after command_reap(). */
bool command_hold(struct command *command, GError **error);
/* Returns once the exec has happened. */
bool command_release(struct command *command, GError **error);
/* Waits for the process, which ends at once if it is still held, and returns its wait status. */
int command_reap(struct command *command);

bool command_user_find(struct account *user, const struct record_settings *settings,
		       GError **error);
bool fail_command_not_found(GError **error, const char *program);
