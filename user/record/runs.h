/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the command as often as asked, and ends sampling at the target's exit or at a signal. */
#pragma once

#include "record/command.h"
#include "record/sampler.h"

struct runs {
	struct sampler *sampler;
	struct capture_output *output;
	struct command *command;
	struct loop *loop;

	GArray *exit_watches; /* of attached processes */
	u32 live_processes;
	u64 count;
	int exit_status; /* of the first run that failed, as a shell gives it */
};

/* Holds the first run, or watches the attached processes. Set the first four members before. */
bool runs_prepare(struct runs *runs, GError **error);
/* Lets the held command exec. */
bool runs_release(struct runs *runs, GError **error);
/* After the loop is freed. */
void runs_deinit(struct runs *runs);
