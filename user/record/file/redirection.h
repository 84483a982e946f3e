/* SPDX-License-Identifier: GPL-2.0-only */
/* Points blip's inherited descriptors away from the capture, so that no other output gets in. */
#pragma once

#include <sys/stat.h>

#include "base/account.h"

struct redirection {
	int fd; /* a duplicate of one that led to the capture, as with -o /dev/stdout; or -1 */
	bool has_stderr; /* among them */
	char *log_name;	 /* the file that they lead to now, if there was nothing better */
};

/* They get the other of standard output and error, or else the terminal, or else a new file. */
bool redirection_init(struct redirection *redirection, const struct stat *capture,
		      const struct account *owner, GError **error);
/* For a recording that is refused: its message is to go where messages did. */
void redirection_undo(struct redirection *redirection);
void redirection_deinit(struct redirection *redirection);
