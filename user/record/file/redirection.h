/* SPDX-License-Identifier: GPL-2.0-only */
/* Points blip's inherited descriptors away from the capture, so that no other output gets in. */
#pragma once

#include <sys/stat.h>

#include "base/account.h"

struct redirection {
	int fd; /* a copy of a descriptor that led to the capture (-o /dev/stdout), or -1 */
	bool has_stderr; /* standard error led to the capture */
	char *log_name;	 /* the file that takes their output now, if one was made */
};

/*
 * Points each descriptor that writes to @capture at the other of standard output and error, or else
 * at the terminal, or else at a new log file.
 */
bool redirection_init(struct redirection *redirection, const struct stat *capture,
		      const struct account *owner, GError **error);
/* Removes the log file and restores standard error, so that a refusal's message is seen. */
void redirection_undo(struct redirection *redirection);
void redirection_deinit(struct redirection *redirection);
