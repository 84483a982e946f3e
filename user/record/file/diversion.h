/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Points blip's inherited descriptors away from the capture, such as standard output with
 * `-o /dev/stdout`, so that neither blip's messages nor the command's output get into it.
 */
#pragma once

#include <sys/stat.h>

#include "base/account.h"

struct diversion {
	int fd;		 /* a duplicate of one that led to the capture; -1 if none did */
	bool has_stderr; /* among them */
	char *log_name;	 /* the file that they lead to now, if there was no better place */
};

/* They get the other of standard output and error, or else the terminal, or else a new file. */
bool diversion_init(struct diversion *diversion, const struct stat *capture,
		    const struct account *owner, GError **error);
/* For a recording that is refused: its message is to go where messages did. */
void diversion_undo(struct diversion *diversion);
void diversion_deinit(struct diversion *diversion);
