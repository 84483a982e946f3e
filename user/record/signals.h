/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the signals that would end the process into input, for as long as a recording lasts. */
#pragma once

#include <signal.h>

#include "base/types.h"

struct signals {
	int fd;
	sigset_t old_mask;
	struct sigaction old_child_action;
	bool interrupt_was_ignored;
};

bool signals_init(struct signals *signals, GError **error);
void signals_deinit(struct signals *signals);
/* Safe between fork and exec. */
void signals_restore(const struct signals *signals);

/*
 * Whether a signal asks for the end. @for_command is then what to send to a launched command, or 0
 * if the terminal has told it already.
 */
bool signals_read(struct signals *signals, int *for_command);
/* Whether a signal that asks for the end waits to be read. Any thread may call this. */
bool signals_are_pending(void);
